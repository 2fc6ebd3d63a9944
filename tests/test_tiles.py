"""Tables that are fitted tile by tile: by the command under a memory limit, and by Dask."""

import os
import signal
import subprocess
import sys
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import pounet
import pounet.dask


def waves(x):
    return np.sin(45 * x[:, 0] * x[:, 1]) + np.tanh(25 * (x[:, 0] - x[:, 1] ** 2))


pytestmark = pytest.mark.filterwarnings("ignore:Sending large graph")

X, FRESH = np.random.default_rng(0).random((2, 400_000, 2))
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": waves(X)})


def is_accurate(model):
    return model.report.converged and np.std(model(FRESH) - waves(FRESH)) < 1e-6


@pytest.mark.parametrize("kind", ["csv", "parquet", "npy"])
def test_a_table_larger_than_the_memory_limit(kind, command, tmp_path):
    path = tmp_path / f"t.{kind}"
    if kind == "npy":
        np.save(path, FRAME.to_numpy())
    else:
        getattr(FRAME, f"to_{kind}")(path, index=False)
    result = command("fit", path, "--memory", "70M", "-o", "m.pounet")
    assert (result.returncode, "tiles: " in result.stderr) == (0, True), result.stderr
    assert is_accurate(pounet.load(tmp_path / "m.pounet"))
    assert {entry.name for entry in tmp_path.iterdir()} == {path.name, "m.pounet"}


def test_what_cannot_fit_is_refused_with_its_size(command, tmp_path):
    np.save(tmp_path / "t.npy", FRAME.to_numpy())
    result = command("fit", "t.npy", "--memory", "70M", "--cells", 4)
    assert (result.returncode, "400000 rows need about" in result.stderr) == (2, True)


def test_a_nan_in_a_late_batch_is_named(command, tmp_path):
    FRAME.assign(b=FRAME.b.mask(FRAME.index == 390_000)).to_csv(tmp_path / "t.csv", index=False, na_rep="NaN")
    result = command("fit", "t.csv", "--memory", "70M")
    assert (result.returncode, "390002" in result.stderr) == (2, True), result.stderr


def test_a_killed_fit_resumes_with_the_same_result(command, tmp_path):
    np.save(tmp_path / "t.npy", FRAME.to_numpy())
    words = ["fit", "t.npy", "--tol", "1e-7", "--threads", "1", "-o", "m.pounet", "--checkpoint"]
    assert command(*words, "whole").returncode == 0
    before = (tmp_path / "m.pounet").read_bytes()
    expected = pounet.load(tmp_path / "m.pounet")(FRESH)
    with subprocess.Popen([sys.executable, "-m", "pounet", *words, "cut"], cwd=tmp_path) as process:
        while not list(tmp_path.glob("cut/*.tile")) and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert (tmp_path / "m.pounet").read_bytes() == before
    assert "of which 0 are" not in command(*words, "cut").stderr
    np.testing.assert_array_equal(pounet.load(tmp_path / "m.pounet")(FRESH), expected)
    assert sum(path.stat().st_size for path in (tmp_path / "cut").rglob("*")) < 2 * len(before)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


def arrays(x=X):
    return da.from_array(x, chunks=(90_000, 2)), da.from_array(waves(X), chunks=150_000)


def test_dask_arrays(client):
    model = pounet.dask.fit(*arrays())
    assert is_accurate(model)
    np.testing.assert_allclose(pounet.dask.evaluate(model, arrays()[0]).compute(), model(X), atol=1e-13)


def test_dask_frames(client):
    frame = dd.from_pandas(FRAME, npartitions=5)
    model = pounet.dask.fit(frame[["a", "b"]], frame.c)
    assert is_accurate(model)
    assert (model.input_names, model.output_names) == (["a", "b"], ["c"])
    values = pounet.dask.evaluate(model, frame[["b", "a"]]).compute()
    np.testing.assert_allclose(values.c, model(X), atol=1e-13)


def test_dask_names_the_row_of_a_nan(client):
    with pytest.raises(ValueError, match="390000"):
        pounet.dask.fit(*arrays(np.where(np.arange(len(X))[:, None] == 390_000, np.nan, X)))


def test_a_killed_worker_does_not_change_the_model(client, tmp_path):
    expected, mark = pounet.dask.fit(*arrays(), tol=1e-7)(FRESH), tmp_path / "killed"

    def die_after_a_tile(dask_worker):
        from distributed import WorkerPlugin

        class Killer(WorkerPlugin):
            def transition(self, key, start, finish, **_):
                if "fit_tile" in str(key) and finish == "memory" and not mark.exists():
                    mark.touch()
                    os.kill(os.getpid(), signal.SIGKILL)

        dask_worker.plugins["killer"] = Killer()

    client.run(die_after_a_tile)
    np.testing.assert_array_equal(pounet.dask.fit(*arrays(), tol=1e-7)(FRESH), expected)
    assert mark.exists()


@pytest.mark.parametrize("option", ["rtol", "log", "periodic", "robust", "validation", "gradients"])
def test_tiles_take_each_option(option, client):
    def ripples(x):
        return 3 + np.sin(2 * np.pi * x[:, 1]) * np.sin(30 * x[:, 0])

    x, fresh = 1 + X[:60_000], 1 + FRESH[:5000]
    y = ripples(x) + 5 * (option == "robust") * (np.arange(len(x)) % 1000 == 7)
    slopes = np.column_stack([ripples(x + 1e-30j * axis).imag / 1e-30 for axis in np.eye(2)])
    values = {"rtol": 1e-6, "log": [0], "periodic": {1: 1.0}, "robust": True}
    values |= {"validation": (fresh, ripples(fresh)), "gradients": da.from_array(slopes, chunks=25_000)}
    model = pounet.dask.fit(
        da.from_array(x, chunks=(20_000, 2)),
        da.from_array(y),
        rows_per_tile=20_000,
        **{option: values[option]},
    )
    assert model.report.converged
    assert np.std(model(fresh) - ripples(fresh)) < 3e-6
    assert list(model.report.outliers) == list(range(7, len(x), 1000)) * (option == "robust")


def test_the_command_takes_options_tile_by_tile(command, tmp_path):
    table = FRAME.assign(a=1 + FRAME.a, c=3 + FRAME.c + 9 * (FRAME.index == 300_000))
    np.save(tmp_path / "t.npy", table.to_numpy())
    result = command("fit", "t.npy", "--memory", "70M", "--rtol", 1e-6, "--robust", "-o", "m.pounet")
    assert (result.returncode, "tiles: " in result.stderr) == (0, True), result.stderr
    model = pounet.load(tmp_path / "m.pounet")
    assert list(model.report.outliers) == [300_000]
    assert np.std(model(FRESH + np.array([1, 0])) - waves(FRESH)) < 3e-6
