"""Tables as people save them."""

import io
import json
import wave

import numpy as np
import openpyxl
import pandas as pd
import pytest

import pounet

TIMES = pd.date_range("2024-01-09 06:30", periods=40, freq="7h")
FRAME = pd.DataFrame(
    {
        "when": TIMES,
        "who": "rig A",
        "load": np.arange(40) % 7,
        "y": np.arange(40) ** 2 / 8 + np.arange(40) % 7,
    }
)


def write_workbook(path):
    book = openpyxl.Workbook()
    for row in [["Run 7"], [], [None, *FRAME], [None, "[UTC]", None, "[kN]", "[mm]"], []]:
        book.active.append(row)
    for row in FRAME.itertuples(index=False):
        book.active.append([None, *row])
    book.save(path)


WRITERS = {
    "t.csv": lambda path: FRAME.to_csv(path, index=False),
    "t.tsv": lambda path: FRAME.to_csv(path, sep="\t", encoding="utf-16", date_format="%m/%d/%Y %I:%M %p"),
    "de.csv": lambda path: FRAME.to_csv(
        path, sep=";", decimal=",", encoding="utf-8-sig", date_format="%d.%m.%Y %H:%M"
    ),
    "zone.csv": lambda path: FRAME.assign(when=TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo")).to_csv(
        path
    ),
    "T.PARQUET": lambda path: FRAME.set_index(FRAME.index[::-1].to_numpy() ** 2).to_parquet(
        path, row_group_size=9
    ),
    "z.parquet": lambda path: FRAME.astype({"y": "float32", "load": "uint8"}).to_parquet(
        path, compression="zstd"
    ),
    "t.xlsx": write_workbook,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_model(name, command, tmp_path):
    WRITERS[name](tmp_path / name)
    result = command("fit", name, "-o", "m.json")
    assert result.returncode == 0, result.stderr
    assert '"who" holds text' in result.stderr
    assert '"when" holds dates' in result.stderr
    expected = pounet.fit(FRAME[["when", "load"]], FRAME.y)(FRAME)
    np.testing.assert_array_equal(pounet.load(tmp_path / "m.json")(FRAME), expected)


@pytest.mark.parametrize(
    "layout", [np.ascontiguousarray, np.asfortranarray, lambda table: table.astype(">i4")]
)
def test_arrays_in_any_layout(layout, command, tmp_path):
    x = np.column_stack([np.arange(30.0), np.arange(30) % 4])
    np.save(tmp_path / "t.npy", layout(np.column_stack([x, x @ [2, 3]])))
    assert command("fit", "t.npy", "-o", "m.json").returncode == 0
    printed = pd.read_csv(io.StringIO(command("eval", "m.json", "t.npy", "--std", "--interval").stdout))
    assert list(printed) == ["column3", "column3_std", "column3_low", "column3_high"]
    np.testing.assert_allclose(printed.column3, x @ [2, 3], atol=1e-9)


def test_a_recording_has_a_time_column(command, tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.round(16384 * np.sin(np.arange(800) / 20)).astype("<i2").tobytes())
    assert command("fit", "a.wav", "--tol", 1e-3, "-o", "m.json").returncode == 0
    assert pounet.load(tmp_path / "m.json")({"time": [0.05]}) == pytest.approx(0.5 * np.sin(20), abs=1e-3)


def test_faults_name_their_place(command, tmp_path):
    (tmp_path / "dates.csv").write_text("t,y\n01/02/2024,1\n02/03/2024,2\n")
    FRAME.assign(y=FRAME.y.where(FRAME.index != 21)).to_parquet(tmp_path / "null.parquet")
    np.save(tmp_path / "cube.npy", np.ones((2, 2, 2)))
    np.save(tmp_path / "cut.npy", np.ones((99, 2)))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-20])
    (tmp_path / "long.csv").write_text(
        "x,y\n\n" + "".join(f"{row},{'oops' if row == 400_000 else 1.5}\r\n" for row in range(400_009))
    )
    for name in ["bad.xlsx", "bad.parquet", "bad.wav", "bad.npy"]:
        (tmp_path / name).write_text("x,y\n1,2\n")
    messages = {
        "dates.csv": "line 2.*day may come first",
        "null.parquet": 'row 22, column "y"',
        "cube.npy": "shape",
        "cut.npy": "cut short",
        "long.csv": r"line 400003 \(row 400001\)",
    }
    for path in tmp_path.iterdir():
        result = command("fit", path.name)
        with pytest.raises(ValueError, match=f"error: {path.name}.*{messages.get(path.name, '')}"):
            raise ValueError(result.stderr)
        assert result.returncode == 2


def test_the_command_takes_what_you_know(command, tmp_path):
    x = np.linspace(0, 1, 80)
    pd.DataFrame({"x": x, "=y": np.where(np.arange(80) == 9, 50, x**2)}).to_csv(
        tmp_path / "t.csv", index=False
    )
    result = command(
        "fit", "t.csv", "--robust", "--increasing", "X", "--bounds", "0:", "--json", "-o", "m.json"
    )
    assert (json.loads(result.stdout)["outliers"], "on lines: 11" in result.stderr) == ([9], True)
    assert command("eval", "m.json", "t.csv", "--std").stdout.startswith("'=y,'=y_std\n")
