"""The tables that benchmarks/update_docs.py writes into benchmarks/README.md and the manual."""

import re

import numpy as np
import pytest
from measurements import Measurement, check_targets, format_tables, make_duration, make_ratio
from pages import PAGES, RESULTS_PAGE, SECTION_PATTERN, find_sections, update_page

ROWS = [
    {
        "Input": "small",
        "Speedup": make_ratio(1.96, minimum=2),
        "Time": make_duration(np.float64(0.0123), 0.1),
    },
    {"Input": "large", "Speedup": make_ratio(31.4, minimum=2), "Time": make_duration(2.5)},
    {"Cost": Measurement(-1200, maximum=-1100)},
]


def test_check_targets_returns_one_outcome_per_target():
    assert [check_targets(row) for row in ROWS] == [[False, True], [True], [True]]


def test_nan_misses_its_target():
    assert check_targets({"Error": Measurement(float("nan"), maximum=1)}) == [False]


def test_format_tables_shows_targets_and_bold_misses():
    assert format_tables(ROWS, show_targets=True).splitlines() == [
        "| Input | Speedup (≥ 2×) | Time |",
        "| --- | --: | --: |",
        "| small | **1.96×** | 12 ms (≤ 100 ms) |",
        "| large | 31× | 2.5 s |",
        "",
        "| Cost (≤ −1,100) |",
        "| --: |",
        "| −1,200 |",
    ]


def test_format_tables_omits_targets_and_target_counts():
    rows = [row | {"Seeds on target": Measurement(5, minimum=6)} for row in ROWS[:2]]
    assert format_tables(rows, show_targets=False).splitlines() == [
        "| Input | Speedup | Time |",
        "| --- | --: | --: |",
        "| small | 1.96× | 12 ms |",
        "| large | 31× | 2.5 s |",
    ]


def test_update_page_rewrites_only_fully_measured_sections(tmp_path):
    page = tmp_path / "page.md"
    incomplete_section = "<!-- measured: a b -->\nold\n<!-- end -->\n"
    page.write_text(f"<!-- measured: a -->\nold\n<!-- end -->\n{incomplete_section}")
    assert find_sections(page) == [["a"], ["a", "b"]]

    update_page(page, {"a": [{"Count": Measurement(3, minimum=4)}]}, show_targets=False)
    expected = "<!-- measured: a -->\n\n| Count |\n| --: |\n| 3 |\n\n<!-- end -->\n"
    assert page.read_text() == expected + incomplete_section


@pytest.mark.parametrize(
    "page", [page for page in PAGES[1:] if find_sections(page)], ids=lambda page: page.name
)
def test_manual_rows_equal_results_without_targets(page):
    results = re.sub(r" \([≤≥][^)]*\)|\*\*", "", RESULTS_PAGE.read_text(encoding="utf-8"))
    for section in SECTION_PATTERN.finditer(page.read_text(encoding="utf-8")):
        for row in re.findall(r"^\|.*", section[0], re.MULTILINE):
            assert f"\n{row}" in results
