"""Models that released versions saved open whole, for ever."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import pounet

FROZEN = Path(__file__).parent / "frozen"
FILES = sorted([*FROZEN.glob("*/*.json"), *FROZEN.glob("*/*.pounet")])
observed = runpy.run_path(FROZEN / "freeze.py")["observed"]


def holds(found, expected):
    """A later release may say more, but nothing else."""
    if isinstance(expected, dict):
        return all(holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_file_gives_what_it_gave(path, tmp_path):
    expected = json.loads(path.with_suffix(".expected").read_text())
    numbers, model = expected.pop("numbers"), pounet.load(path)
    model.save(tmp_path / path.name)
    for found in map(observed, [model, pounet.load(tmp_path / path.name)]):
        assert holds(json.loads(json.dumps(found)), expected)
        for name, values in numbers.items():
            # Instruction sets round differently, and a few quantities come from differences.
            size = np.nanmax(np.abs(values), initial=0)
            np.testing.assert_allclose(found["numbers"][name], values, rtol=0, atol=1e-9 * size, err_msg=name)


def test_version_1_has_every_kind_in_both_forms():
    def kinds(net):
        [(kind, content)] = net.items()
        return {kind} | (kinds(content["inner"]) if kind == "warped" else set())

    files = list((FROZEN / "v1").glob("*.json"))
    found = set().union(*(kinds(json.loads(path.read_text())["net"]) for path in files))
    assert found == {"rbf", "resnet", "baseline", "spline", "chain", "grid", "patches", "mean", "warped"}
    assert all(path.with_suffix(".pounet") in FILES for path in files)
