"""The command that the wheel brings. Its options and its reader are tested in Rust."""

import io

import numpy as np

import pounet


def test_every_process_and_thread_count_gives_the_same_model(command, tmp_path, rng):
    x = rng.random((5000, 2))
    y = np.arctan(10 * (x[:, 0] - x[:, 1] ** 2))
    np.savetxt(tmp_path / "t.csv", np.column_stack([x, y]), delimiter=",", header="a,b,c", comments="")
    expected = pounet.fit(x, y, tol=1e-4, threads=3)(x)
    for threads in [1, 2]:
        assert command("fit", "t.csv", "--tol", 1e-4, "--threads", threads, "-o", "m.json").returncode == 0
        np.testing.assert_array_equal(pounet.load(tmp_path / "m.json")(x), expected)
    printed = np.loadtxt(io.StringIO(command("eval", "m.json", "t.csv").stdout), skiprows=1)
    np.testing.assert_array_equal(printed, expected)


def test_the_exit_status_comes_through(command):
    result = command("fit", "absent.csv")
    assert (result.returncode, "absent.csv" in result.stderr) == (2, True)


def test_completions_know_the_subcommands(command):
    assert all(word in command("completions", "bash").stdout for word in ["export", "--checkpoint"])
