import csv

import numpy as np
import pytest

from napari_sna.io import write_table


def test_write_table_escapes_formulas(tmp_path):
    table = {"=name": ["=1+1", "@x", 'é, "b"\nc'], "value": np.array([-1.5, 0.1, 2])}
    write_table(tmp_path / "a.csv", table)
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=name", "value"],
            ["'=1+1", "-1.5"],
            ["'@x", "0.1"],
            ['é, "b"\nc', "2.0"],
        ]


def test_write_table_rejects_unequal_column_lengths(tmp_path):
    with pytest.raises(ValueError, match="differ in length"):
        write_table(tmp_path / "a.csv", {"a": [1], "b": [1, 2]})
