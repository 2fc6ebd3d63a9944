"""Runs the examples of each page in order, in an empty folder, and follows its links."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:python|sh)")], ids=lambda page: page.stem
)
def test_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    commands = [
        line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("pounet ")
    ]
    script = "\n".join([f'pounet() {{ "{sys.executable}" -m pounet "$@"; }}', *commands])
    for line in [
        ["bash", "-ec", script],
        [sys.executable, "-W", "error", "-c", "".join(blocks(page, "python"))],
    ]:
        result = subprocess.run(
            line, cwd=tmp_path, env=os.environ | {"MPLBACKEND": "agg"}, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_every_public_name_has_a_docstring():
    import pounet.dask
    import pounet.sklearn

    names = [getattr(pounet, name) for name in pounet.__all__ if name != "__version__"]
    names += [pounet.dask.fit, pounet.dask.evaluate, pounet.sklearn.POURegressor]
    names += [member for name, member in vars(pounet.Model).items() if not name.startswith("_")]
    assert [name for name in names if not name.__doc__] == []
