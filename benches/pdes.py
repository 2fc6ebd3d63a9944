"""Solving PDEs, against NGSolve."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import ngsolve as ng
from netgen.geom2d import SplineGeometry
from ngsolve import cos, exp, pi, sin, x, y, z
from ngsolve.meshes import MakeStructured2DMesh, MakeStructured3DMesh

import pounet
from measure import print_head, print_row, timed
from problems import TUNED, UNTUNED, Problem

ANGLE = ng.atan2(-y, -x) + pi
WRAPPED = ng.IfPos(x - 1e-300, ng.IfPos(-y - 1e-14, ANGLE, ng.atan2(y, x)), ANGLE)
# For each smooth case: the tolerance, then the solution, k and f.
SMOOTH: dict[str, tuple[float, Any, Any, Any]] = {
    "sines": (1e-10, sin(pi * x) * sin(2 * pi * y), 1, 5 * pi**2 * sin(pi * x) * sin(2 * pi * y)),
    "waves": (1e-10, sin(20 * x) * cos(13 * y), 1, 569 * sin(20 * x) * cos(13 * y)),
    "varying k": (
        1e-10,
        exp(x) * sin(3 * y),
        1 + x * y,
        exp(x) * ((8 * (1 + x * y) - y) * sin(3 * y) - 3 * x * cos(3 * y)),
    ),
    "sines, 3-D": (
        1e-6,
        sin(pi * x) * sin(pi * y) * sin(pi * z),
        1,
        3 * pi**2 * sin(pi * x) * sin(pi * y) * sin(pi * z),
    ),
    "varying k, 3-D": (
        1e-6,
        sin(2 * x + y + 3 * z),
        2 + x,
        14 * (2 + x) * sin(2 * x + y + 3 * z) - 2 * cos(2 * x + y + 3 * z),
    ),
}
# For each singular case: the corners from the singular one on, the sides of zero flux, and the solution.
SINGULAR = {
    "half slit": (
        [(0, 0), (1, 0), (1, 1), (-1, 1), (-1, 0)],
        [4],
        (x * x + y * y) ** 0.25 * sin(WRAPPED / 2),
    ),
    "L-shape": (
        [(0, 0), (1, 0), (1, 1), (-1, 1), (-1, -1), (0, -1)],
        [],
        (x * x + y * y) ** (1 / 3) * sin(2 * WRAPPED / 3),
    ),
}


def galerkin(mesh: Any, order: int, exact: Any, k: Any = 1, f: Any = None, held: str = ".*") -> Any:
    """Solves with static condensation and a sparse Cholesky factorisation."""
    space = ng.H1(mesh, order=order, dirichlet=held)
    (u, v), solution = space.TnT(), ng.GridFunction(space)
    a = ng.BilinearForm(k * ng.grad(u) * ng.grad(v) * ng.dx, symmetric=True, condense=True).Assemble()
    load = (ng.LinearForm(space) if f is None else ng.LinearForm(f * v * ng.dx)).Assemble().vec
    solution.Set(exact, definedon=mesh.Boundaries(held))
    residual = load.CreateVector()
    residual.data = load + a.harmonic_extension_trans * load - a.mat * solution.vec
    solution.vec.data += a.mat.Inverse(space.FreeDofs(True), inverse="sparsecholesky") * residual
    solution.vec.data += a.harmonic_extension * solution.vec
    solution.vec.data += a.inner_solve * load
    return solution


def error_of(solution: Any, exact: Any) -> float:
    """Scaled as our tolerance is."""
    integrate = partial(ng.Integrate, mesh=solution.space.mesh, order=2 * solution.space.globalorder + 4)
    mean = integrate(exact) / integrate(ng.CF(1))
    return float((integrate((solution - exact) ** 2) / integrate((exact - mean) ** 2)) ** 0.5)


def polygon(corners: list[tuple[int, int]], free: list[int], size: float) -> Any:
    geometry = SplineGeometry()
    points = [geometry.AppendPoint(*corner, hpref=int(index == 0)) for index, corner in enumerate(corners)]
    for side, point in enumerate(points):
        geometry.Append(
            ["line", point, points[(side + 1) % len(points)]], bc="free" if side in free else "held"
        )
    return ng.Mesh(geometry.GenerateMesh(maxh=size))


def fastest(runs: list[list[Callable[[], Any]]], exact: Any, tol: float) -> float:
    """The least time among the first run of each list that reaches the tolerance."""
    best = float("inf")
    for rising in runs:
        for run in rising:
            solution, seconds = timed(run)
            if error_of(solution, exact) <= tol:
                best = min(best, timed(run, 7)[1])
                break
            if seconds > 3 * best:
                break
    return best


def graded(name: str, layers: int, order: int) -> Any:
    corners, free, exact = SINGULAR[name]
    mesh = polygon(corners, free, 2)
    mesh.RefineHP(layers, 0.25)
    return galerkin(mesh, order, exact, held="held")


def adaptive_seconds(name: str, order: int, tol: float) -> float:
    """The loop of NGSolve's tutorial, with a recovered flux. It is told when to stop, at no cost."""
    corners, free, exact = SINGULAR[name]
    mesh, seconds = timed(partial(polygon, corners, free, 1))
    while seconds < 20:
        solution, solving = timed(partial(galerkin, mesh, order, exact, held="held"))
        if error_of(solution, exact) <= tol:
            return seconds + solving
        start, flux = time.perf_counter(), ng.GridFunction(ng.HDiv(mesh, order=order - 1))
        flux.Set(ng.grad(solution))
        misfit = ng.grad(solution) - flux
        shares = ng.Integrate(misfit * misfit, mesh, order=2 * order, element_wise=True).NumPy()
        mesh.ngmesh.Elements2D().NumPy()["refine"] = shares > 0.25 * shares.max()
        mesh.Refine()
        seconds += solving + time.perf_counter() - start
    return float("inf")


def uniform(name: str, boxes: int, order: int) -> Any:
    mesh = (
        MakeStructured3DMesh(hexes=True, nx=boxes)
        if "3-D" in name
        else MakeStructured2DMesh(quads=True, nx=boxes, ny=boxes)
    )
    return galerkin(mesh, order, *SMOOTH[name][1:])


def ours(problem: Problem, tol: float, threads: int) -> tuple[list[str], float]:
    report = pounet.solve(problem, tol=tol, threads=threads).report
    unaided = problem | {"equation": problem["equation"] | {"exact": None}}
    seconds = timed(partial(pounet.solve, unaided, tol=tol, threads=threads), 7)[1]
    return [f"{tol:.0e}", f"{report.true_error:.1e}", f"{report.unknowns:,}", f"{1e3 * seconds:.1f}"], seconds


def with_best_threads(measure: Callable[[], float], threads: int) -> float:
    """NGSolve's small problems are quicker without its task manager."""
    ng.SetNumThreads(threads)
    with ng.TaskManager():
        threaded = measure()
    return min(threaded, measure())


def pdes(threads: int) -> None:
    ng.SetHeapSize(500_000_000)
    columns = ["case", "tol", "error", "unknowns", "ms"]
    print_head(
        "Singular solutions", *columns, "NGSolve, graded by hand", "ratio", "its adaptive loop", "faster by"
    )
    for name, (_, _, exact) in SINGULAR.items():
        runs = [[partial(graded, name, layers, order) for order in range(6, 15)] for layers in range(4, 10)]
        by_hand = with_best_threads(partial(fastest, runs, exact, 1e-6), threads)
        loop = min(
            with_best_threads(partial(adaptive_seconds, name, order, 1e-6), threads) for order in [4, 6, 8]
        )
        cells, seconds = ours(TUNED[name], 1e-6, threads)
        peers = [
            f"{1e3 * by_hand:.1f}",
            f"{seconds / by_hand:.1f}",
            f"{1e3 * loop:.0f}",
            f"{loop / seconds:.1f}×",
        ]
        print_row([name, *cells, *peers])
    print_head("Smooth solutions", *columns, "NGSolve at its best", "faster by")
    for name, (tol, exact, _, _) in SMOOTH.items():
        orders = range(4, 13 if "3-D" in name else 31)
        runs = [[partial(uniform, name, boxes, order) for order in orders] for boxes in [2, 1, 3, 4]]
        peer = with_best_threads(partial(fastest, runs, exact, tol), threads)
        cells, seconds = ours((TUNED | UNTUNED)[name], tol, threads)
        print_row([name, *cells, f"{1e3 * peer:.1f}", f"{peer / seconds:.1f}×"])


def estimates(threads: int) -> None:
    tols = [1e-3, 1e-6, 1e-9]
    print_head(
        "The error estimate over the true error", "case", "tuned on", *(f"tol {tol:.0e}" for tol in tols)
    )
    for name, problem in (TUNED | UNTUNED).items():
        reports = [pounet.solve(problem, tol=tol, threads=threads).report for tol in tols]
        ratios = [f"{report.error / report.true_error:.2f}" for report in reports]
        print_row([name, "yes" if name in TUNED else "no", *ratios])
