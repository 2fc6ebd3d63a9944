"""Exported C against the library, and what the command and the package cost to start."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import pounet
from evaluation import from_rust
from functions import HEADLINE, HELD_OUT, front
from measure import print_head, print_row, timed

POINTS = 100_000
TIMER = """
#include <stdio.h>
#include <time.h>
void model(const double *x, double *y);
static double x[POINTS][INPUTS], y[POINTS];
int main(void) {
    double least = 1e9;
    if (fread(x, sizeof x, 1, stdin) != 1) return 1;
    for (int repeat = 0; repeat < 15; repeat++) {
        clock_t start = clock();
        for (int row = 0; row < POINTS; row++) model(x[row], y + row);
        double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
        if (seconds < least) least = seconds;
    }
    printf("%f", 1e9 * least / POINTS);
}
"""


def models() -> dict[str, pounet.Model]:
    rng = np.random.default_rng(0)
    long, short = rng.random((10**6, 2)), rng.random((800, 5))
    noisy = np.abs(short[:, 0] - 0.5) * (short[:, 1] > short[:, 2]) + rng.normal(0, 0.03, 800)
    return {case.name: pounet.fit(*case.sample(0), tol=case.tol) for case in HEADLINE + HELD_OUT[:3]} | {
        "ensemble": pounet.fit(short, noisy),
        "L-shape": pounet.solve(Path(__file__).parents[1] / "examples/l_shape.toml"),
        "patches": pounet.fit(long, front(*long.T) + np.sin(200 * long[:, 0] * long[:, 1]), tol=1e-7),
    }


def exports() -> None:
    columns = ["parameters", "compiling, s", "C, ns", "library, ns", "ratio"]
    print_head("Exported C at -O3 -march=native, one point", "model", *columns)
    for name, model in models().items():
        x = np.random.default_rng(0).uniform(*np.transpose(model.domain), (POINTS, len(model.domain)))
        with tempfile.TemporaryDirectory() as folder:
            run = partial(subprocess.check_output, cwd=folder)
            model.export(Path(folder, "model.c"))
            Path(folder, "timer.c").write_text(TIMER)
            _, compiling = timed(partial(run, ["gcc", "-O3", "-march=native", "-c", "model.c"]))
            run(["gcc", "-O2", f"-DPOINTS={POINTS}", f"-DINPUTS={x.shape[1]}", "timer.c", "model.o", "-lm"])
            own = float(run(["./a.out"], input=x.tobytes()))
        library = from_rust([model])[0]["point_ns"]
        print_row(
            [name, model.n_params, f"{compiling:.1f}", f"{own:.0f}", f"{library:.0f}", f"{own / library:.2f}"]
        )


def overheads() -> None:
    subprocess.run(["cargo", "build", "--quiet", "--locked", "--release", "--bin", "pounet"], check=True)
    command, (x, y) = Path("target/release/pounet").resolve(), HEADLINE[0].sample(0, 10**6)
    importing = "import numpy, time; t = time.perf_counter(); import pounet; print(time.perf_counter() - t)"
    print_head("Starting, and tables", "job", "ms")
    seconds = min(float(subprocess.check_output([sys.executable, "-c", importing])) for _ in range(9))
    print_row(["`import pounet`, after NumPy", f"{1e3 * seconds:.1f}"])
    with tempfile.TemporaryDirectory() as name:
        folder, table = Path(name), pd.DataFrame(x, columns=["x0", "x1"])
        pounet.fit(x[:10_000], y[:10_000]).save(folder / "m.json")
        table.to_csv(folder / "long.csv", index=False)
        table[:1].to_csv(folder / "one.csv", index=False)
        run = partial(subprocess.check_output, cwd=folder)
        jobs = {
            "`pounet eval`, one row": partial(run, [command, "eval", "m.json", "one.csv"]),
            "`pounet eval`, a million rows": partial(
                run, [command, "eval", "m.json", "long.csv", "-o", "y.csv"]
            ),
            "pandas reads them and writes one column": lambda: pd.read_csv(folder / "long.csv").x0.to_csv(
                folder / "y.csv", index=False
            ),
        }
        for job, work in jobs.items():
            print_row([job, f"{1e3 * timed(work, 5)[1]:.1f}"])
