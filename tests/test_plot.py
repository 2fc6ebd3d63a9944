"""Pictures, through matplotlib and through the command."""

import io
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import pounet

plt.switch_backend("agg")


def titles(figure):
    figure.savefig(io.BytesIO())
    plt.close(figure)
    return [axes.get_title() for axes in figure.axes if axes.get_title()]


def test_one_input_shows_the_data_the_fit_and_its_parts(rng):
    x = rng.random(800)
    y = abs(x - 0.4) + rng.normal(0, 0.01, 800)
    model = pounet.fit(x, y)
    figure = model.plot(x, y)
    assert titles(figure) == ["y", "residuals", "partition"]
    along, values = figure.axes[0].lines[-1].get_data()
    np.testing.assert_allclose(values, model(along), atol=1e-14)
    np.testing.assert_allclose(figure.axes[1].lines[0].get_ydata(), y - model(x), atol=1e-14)
    assert figure.axes[0].get_legend_handles_labels()[1] == ["95% of measurements", "data", "model"]


def test_two_inputs_give_maps_the_right_way_up(surface, rng):
    x = rng.uniform([0, 10], [1, 30], (500, 2))
    figure = surface.plot(x, surface(x), outputs=1)
    assert titles(figure) == ["y1", "largest error of y1", "heaviest cell"]
    assert figure.axes[0].images[0].get_array()[0, -1] == pytest.approx(surface([1, 10])[1], abs=1)


def test_more_inputs_give_slices_and_a_history(rng):
    x = rng.random((300, 3))
    model = pounet.fit(x, x.sum(axis=1), trainer="adam", cells=2, degree=1, epochs=9)
    found = titles(model.plot(x, x.sum(axis=1), inputs=[0, 2], at={"x1": 0.25}))
    assert found == ["y at x1 = 0.25", "y", "heaviest cell at x1 = 0.25", "training"]
    assert len(titles(model.plot())) == 4


def test_a_cut_out_is_blank():
    figure = pounet.solve(Path(__file__).parents[1] / "examples/l_shape.toml", tol=1e-3).plot()
    assert titles(figure)[1] == "size of the gradient of u"
    assert figure.axes[0].images[0].get_array().mask.mean() == 0.25


def test_names_stay_text_everywhere(command, tmp_path, rng):
    names = ["<script>&", r"$\frac{$"]
    table = pd.DataFrame({names[0]: rng.random(99)}).assign(**{names[1]: lambda t: t[names[0]] ** 2})
    model = pounet.fit(table[names[:1]], table[names[1]])
    assert titles(model.plot())[0] == names[1]
    assert "&lt;script&gt;&amp;" in model._repr_html_()
    model.save(tmp_path / "m.json")
    table.to_csv(tmp_path / "t.csv", index=False)
    assert command("plot", "m.json", "t.csv").returncode == 0
    assert set(names) <= {element.text for element in ElementTree.parse(tmp_path / "m.svg").iter()}


def test_the_command_writes_png_and_refuses_what_it_cannot_draw(surface, command, tmp_path):
    surface.save(tmp_path / "m.json")
    assert command("plot", "m.json", "-o", "m.png").returncode == 0
    assert plt.imread(tmp_path / "m.png").std() > 0.1
    for words, message in [
        (["-o", "m.pdf"], ".svg or .png"),
        (["--input", "z"], 'no input "z"; its inputs are ["x0", "x1"]'),
        (["--target", "z"], '["y0", "y1"]'),
    ]:
        result = command("plot", "m.json", *words)
        assert (result.returncode, message in result.stderr) == (2, True)
