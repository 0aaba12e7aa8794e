"""The generated sections of benchmarks/README.md and of the manual.

A section lies between `<!-- measured: SUITE ... -->` and `<!-- end -->`.
"""

import re
from pathlib import Path

from measurements import Row, format_tables

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
RESULTS_PAGE = Path(__file__).with_name("README.md")  # the only page that shows targets
PAGES = [RESULTS_PAGE, *sorted(DOCS_DIRECTORY.glob("*.md"))]
SECTION_PATTERN = re.compile(r"<!-- measured: (?P<suites>.+) -->\n(?s:.*?)<!-- end -->")


def find_sections(page: Path) -> list[list[str]]:
    """Return the suite names of each generated section of `page`."""
    return [names.split() for names in SECTION_PATTERN.findall(page.read_text(encoding="utf-8"))]


def update_page(page: Path, results: dict[str, list[Row]], *, show_targets: bool) -> None:
    """Rewrite each section of `page` whose suites are all in `results`."""

    def format_section(match: re.Match[str]) -> str:
        names = match["suites"].split()
        if not results.keys() >= set(names):
            return match[0]
        rows = [row for name in names for row in results[name]]
        tables = format_tables(rows, show_targets=show_targets)
        return f"<!-- measured: {match['suites']} -->\n\n{tables}\n\n<!-- end -->"

    text = SECTION_PATTERN.sub(format_section, page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")
