"""Boundary value problems with known solutions."""

from typing import Any

Problem = dict[str, Any]

LINE, SQUARE, CUBE = ({name: [0, 1] for name in names} for names in ["x", "xy", "xyz"])
AROUND = {"x": [-1, 1], "y": [-1, 1]}
ANGLE = "mod(atan2(y, x), 2*pi)"
SLIT = {"x": [0, 1], "y": 0}


def manufactured(domain: Problem, exact: str, *entries: Problem, **equation: Any) -> Problem:
    """The exact solution is held on the whole outline, unless later entries say otherwise."""
    boundary = [{"on": "all", "dirichlet": exact}, *entries]
    return {"domain": domain, "equation": equation | {"exact": exact}, "boundary": boundary}


TUNED = {
    "slit": manufactured(AROUND, f"sqrt(hypot(x, y)) * sin({ANGLE}/2)", {"on": SLIT, "dirichlet": 0}),
    "half slit": manufactured(
        AROUND | {"y": [0, 1]},
        f"sqrt(hypot(x, y)) * sin({ANGLE}/2)",
        {"on": {"x": [-1, 0], "y": 0}, "neumann": 0},
    ),
    "L-shape": manufactured(
        AROUND | {"remove": {"x": [0, 1], "y": [-1, 0]}}, f"hypot(x, y)^(2/3) * sin(2/3*{ANGLE})"
    ),
    "sines": manufactured(SQUARE, "sin(pi*x) * sin(2*pi*y)", source="5*pi^2 * sin(pi*x) * sin(2*pi*y)"),
    "waves": manufactured(SQUARE, "sin(20*x) * cos(13*y)", source="569 * sin(20*x) * cos(13*y)"),
    "sines, 3-D": manufactured(
        CUBE, "sin(pi*x) * sin(pi*y) * sin(pi*z)", source="3*pi^2 * sin(pi*x) * sin(pi*y) * sin(pi*z)"
    ),
    "layers": manufactured(LINE, "1 - exp(-1e4*x) - exp(1e4*(x - 1))", diffusion=1e-8, reaction=1, source=1),
}

UNTUNED = {
    "varying k": manufactured(
        SQUARE,
        "exp(x) * sin(3*y)",
        diffusion="1 + x*y",
        source="exp(x) * ((8*(1 + x*y) - y) * sin(3*y) - 3*x*cos(3*y))",
    ),
    "varying k, 3-D": manufactured(
        CUBE,
        "sin(2*x + y + 3*z)",
        diffusion="2 + x",
        source="14*(2 + x)*sin(2*x + y + 3*z) - 2*cos(2*x + y + 3*z)",
    ),
    "crack": manufactured(
        AROUND,
        "sqrt(hypot(x, y)) * sin(atan2(y, -x)/2)",
        {"on": SLIT, "neumann": 0},
        {"on": {"x": 1}, "neumann": "0.5 / sqrt(hypot(x, y)) * sin(atan2(y, -x)/2)"},
    ),
    "bump": manufactured(
        SQUARE,
        "exp(-900*((x - 0.3)^2 + (y - 0.6)^2))",
        source="3600 * (1 - 900*((x - 0.3)^2 + (y - 0.6)^2)) * exp(-900*((x - 0.3)^2 + (y - 0.6)^2))",
    ),
    "two materials": manufactured(
        SQUARE,
        "sin(4*y) * sinh(2*(x - 0.37)) / if(x < 0.37, 1, 50)",
        {"on": {"y": 0}, "robin": {"alpha": 3, "value": "-4 * sinh(2*(x - 0.37))"}},
        diffusion=["if(x < 0.37, 4, 200)", "if(x < 0.37, 1, 50)"],
    ),
    "thin sheet": manufactured(
        SQUARE,
        "exp(-300*x) * cos(5*y) + exp(-200*y)",
        diffusion=1e-4,
        reaction=9,
        source="25e-4 * exp(-300*x) * cos(5*y) + 5 * exp(-200*y)",
    ),
}
