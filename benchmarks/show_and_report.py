"""`show` and `report` beside `import torch`: `python -m benchmarks.show_and_report STUDY`."""

import argparse
import sys
from functools import partial
from pathlib import Path

from .measure import LIGHTNING, best_of, command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help="a study or a run, to report")
    parser.add_argument("paths", type=Path, nargs="*", help="checkpoints, runs and indexes to show")
    options = parser.parse_args()

    torch = best_of(3, partial(command, sys.executable, "-c", "import torch"))
    print(f"`import torch` takes {torch:.2f} s.\n")
    print("| command | time | share of that |\n" + "| --- " * 3 + "|")
    for name, path in [("report", options.runs), *(("show", path) for path in options.paths)]:
        seconds = best_of(3, partial(command, LIGHTNING, name, path))
        print(f"| `{name} {path.name}` | {seconds:.2f} s | {seconds / torch:.2f} |", flush=True)


if __name__ == "__main__":
    main()
