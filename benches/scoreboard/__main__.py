"""Runs the scoreboard on the installed build: `scripts/scoreboard`, or `python -m scoreboard` in benches/."""

import argparse
import json
import sys
from pathlib import Path

from . import families, problems
from .measures import measure
from .tables import Results, print_tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=families.HALVES, help="by default, both")
    parser.add_argument("--seed", type=int, default=0, help="another seed gives other problems")
    parser.add_argument("--save", type=Path, help="a JSON file for each problem's results")
    parser.add_argument("--against", type=Path, help="the saved results of another build")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    other: Results | None = arguments.against and json.loads(arguments.against.read_text())
    saved: Results = {}
    for half in [arguments.half] if arguments.half else families.HALVES:
        results: Results = {}
        for name in problems.names(half, arguments.seed):
            known = (other or {}).get(name, {}).get("peer errors")
            results[name] = measure(problems.make(name), arguments.threads, known)
            print(f"{name}: {results[name]['seconds']:.2f} s", file=sys.stderr)
        print_tables(f"Scoreboard: the {half} half", results, other)
        saved |= results
        if arguments.save:
            arguments.save.write_text(json.dumps(saved))


main()
