"""Runs benchmarks beside their peers, and prints the tables of docs/benchmarks.md."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

import ending
import evaluation
import exports
import noisy
import pdes
import sampling
import scale
import tables
import trainers
import uneven
import waveforms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help="by default, all that can run")
    parser.add_argument("--data", type=Path, help="a folder with the real tables")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    sections: dict[str, Callable[[], None]] = {
        "fit": lambda: tables.fit_speed(arguments.threads),
        "evaluation": evaluation.evaluation,
        "exports": exports.exports,
        "overheads": exports.overheads,
        "waveforms": waveforms.waveforms,
        "trainers": lambda: trainers.trainers(arguments.threads),
        "pdes": lambda: pdes.pdes(arguments.threads),
        "estimates": lambda: pdes.estimates(arguments.threads),
        "approximate": lambda: sampling.approximate(arguments.threads),
        "scale": lambda: scale.scale(arguments.threads),
        "growth": scale.growth,
        "reliability": lambda: tables.reliability(arguments.threads, arguments.seeds),
        "ending": lambda: ending.ending(arguments.threads, arguments.seeds),
        "curves": lambda: uneven.curves(arguments.threads),
        "series": lambda: uneven.series(arguments.threads),
    }
    if arguments.data:
        sections["engine"] = lambda: tables.engine(arguments.data, arguments.threads)
        sections["noisy"] = lambda: noisy.noisy(arguments.data, arguments.threads)
        sections["terrain"] = lambda: scale.terrain(arguments.data, arguments.threads)
        sections["measured"] = lambda: uneven.measured_curves(arguments.data)
        sections["bathymetry"] = lambda: uneven.bathymetry(arguments.data, arguments.threads)
        sections["ecg"] = lambda: waveforms.ecg(arguments.data)
    for name in arguments.sections or sections:
        if name not in sections:
            parser.error(f"{name} is not one of {', '.join(sections)}; real tables need --data")
        sections[name]()


if __name__ == "__main__":
    main()
