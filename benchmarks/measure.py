"""Compare the installed napari_sna with its peers. Exits with status 1 if a target is missed.

    pip install ".[all,peers]"
    python benchmarks/measure.py multicut --data DIRECTORY

Use an otherwise idle machine. benchmarks/README.md lists the data.
"""

import sys

from harness import parse_arguments, run_suite
from measurements import check_targets


def main() -> int:
    args = parse_arguments(__doc__)
    if not args.suites:
        sys.exit("at least one suite is required; --help lists them")
    rows = [row for name in args.suites for row in run_suite(name, args)]
    outcomes = [outcome for row in rows for outcome in check_targets(row)]
    print(f"{sum(outcomes)} of {len(outcomes)} targets met")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
