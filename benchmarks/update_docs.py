"""Run suites, and rewrite their tables and plots in benchmarks/README.md and the manual.

    pip install ".[all,peers]"
    python benchmarks/update_docs.py --data DIRECTORY [suite ...]

By default, every suite that has a table is run. Use an otherwise idle machine.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor

from harness import parse_arguments, run_suite
from measurements import Row
from pages import DOCS_DIRECTORY, PAGES, RESULTS_PAGE, find_sections, update_page
from plots import PLOTTERS


def run_in_subprocess(name: str, args: argparse.Namespace) -> list[Row]:
    """Run a suite in a new process, which inherits no heap, threads or peak memory."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(run_suite, name, args).result()


def main() -> None:
    args = parse_arguments(__doc__)
    # A section is rewritten as a unit, so selecting one of its suites selects all of them.
    selected = dict.fromkeys(
        name
        for page in PAGES
        for names in find_sections(page)
        if not args.suites or set(args.suites) & set(names)
        for name in names
    )
    results = {}
    for name in selected:
        results[name] = run_in_subprocess(name, args)
        if name in PLOTTERS:
            figure = PLOTTERS[name](results[name])
            figure.savefig(DOCS_DIRECTORY / "images" / f"{name}.png", dpi=100)
        for page in PAGES:
            update_page(page, results, show_targets=page == RESULTS_PAGE)


if __name__ == "__main__":
    main()
