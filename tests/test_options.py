"""Each option is declared once, in Rust, and reaches Python and the command."""

import inspect

import pytest

import pounet
from pounet import _core


@pytest.mark.parametrize("verb", ["fit", "approximate", "solve"])
def test_every_option_reaches_python_and_the_command(verb, command):
    function, flags = getattr(pounet, verb), command(verb, "--help").stdout
    for name, form, _ in _core.options_of(verb):
        if form != "Names":
            assert name in inspect.signature(function).parameters
            assert f" {name}: " in function.__doc__
            assert f"--{name.replace('_', '-')}" in flags.replace("--no-validate", "--validate")


@pytest.mark.parametrize("verb", ["fit", "approximate", "solve"])
def test_every_keyword_is_documented(verb):
    function = getattr(pounet, verb)
    assert [name for name in function.__kwdefaults__ if name not in function.__doc__] == []
