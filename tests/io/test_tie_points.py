import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.rasters import PHASE, TRANSFORM

from napari_sna import io

POINTS = [[3, 4, 1250.5], [10, 17, -12]]
GEOREFERENCED_RASTER = io.Raster(PHASE, io.Georeference(TRANSFORM, "EPSG:4326"))


def read_table(directory, text, encoding="utf-8", like=GEOREFERENCED_RASTER):
    (directory / "ties.csv").write_bytes(text.encode(encoding))
    return io.read_tie_points(directory / "ties.csv", like=like)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "row,column,height\n3,4,1250.5\n10,17,-12\n",
        "3 4 1.2505e3\n\n  10\t17   -12",
        "# surveyed\n3, 4, 1250.5\n10, 17, -12\n",
        "3;4;1250,5\r\n10;17;-12\r\n;;\r\n",
        'Relevé, 2020\n\nName;Height (m);Row;Col\n"Pic; nord";1250,5;3;4\nLac;-12;10;17\n',
        "index\taxis-0\taxis-1\theight\r0\t3.0\t4.0\t1250.5\r1\t10.0\t17.0\t-12\r",
        "lat,lon,elevation\n-34.007,150.0045,1250.5\n-34.021,150.0175,-12\n",
        'name,row,col,z\n"two\nlines",3,4,"1,250.5"\nb,10,17,-12\nTotal,13,21,1238.5\n',
        "3;4;1.250,5\n10;17;-12\n",
        "3;4;1\xa0250,5\n10;17;-12\n",
        "X Y Z\n150.0045 -34.007 1250.5\n150.0175 -34.021 -12\n",
    ],
)
def test_read_tie_points_accepts_table_variants(tmp_path, text, encoding):
    assert_allclose(read_table(tmp_path, text, encoding), POINTS)


def test_degrees_are_projected_to_raster_crs(tmp_path):
    # The equator meets the central meridian of UTM zone 31 at x = 500,000 and y = 0.
    utm = io.Raster(PHASE, io.Georeference((10, 0, 499_955, 0, -10, 35), "EPSG:32631"))
    assert_allclose(read_table(tmp_path, "lon,lat,h\n3,0,7\n", like=utm), [[3, 4, 7]], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'row,column,height\n3,4,"1,250"\n',
            "line 2 has 1,250, which may have a thousands separator",
        ),
        ("3;4;1.250\n", "line 1 has 1.250, which may have a thousands separator"),
        ("row,column,height\n3,4,1250,5\n", "line 2 has more than 3 values"),
        ("row,column,height\n3,4\n", "line 2 has ''"),
        ("row,column,height\n3,4,nan\n", "line 2 has 'nan'"),
        ("row,column,height (ft)\n3,4,5\n", "in meters"),
        ("row,column,height,z\n3,4,5,6\n", "height and z are synonyms"),
        ("row,column,height\n", "no points"),
        ("", "needs a header"),
        ("x,y,height\n3,4,5\n", "no map transform"),
    ],
)
def test_read_tie_points_rejects_invalid_table(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path, text, like=io.Raster(np.zeros((2, 2))))


@pytest.mark.parametrize("crs", ["EPSG:4326", None])
def test_longitude_wraps_by_360_degrees(crs, tmp_path):
    like = io.Raster(np.zeros((12, 20)), io.Georeference((0.1, 0, 240, 0, -0.1, 35), crs))
    (tmp_path / "a.csv").write_text("lon,lat,height\n-119.45,34.75,3\n240.55,34.75,3\n")
    assert_allclose(io.read_tie_points(tmp_path / "a.csv", like=like), [[2, 5, 3]] * 2)


@pytest.mark.parametrize(
    "text",
    [
        "# column,row,height\n4,3,1250.5\n17,10,-12\n",
        "# Survey of 2020\n#col row z\n# checked\n\n4, 3, 1250.5\n17, 10, -12\n",
        "% Columns: lon [deg], lat [deg], h (m)\n150.0045 -34.007 1250.5\n150.0175 -34.021 -12\n",
        "#\theight\trow\tcol\n1250.5\t3\t4\n-12\t10\t17\n",
        "#;col;row;height\n1;4;3;1250,5\n2;17;10;-12\n",
        "# name col row height\nA 4 3 1250.5\nB 17 10 -12\n",
        "# the row and column of each summit\n3,4,1250.5\n10,17,-12\n",
        'sep=;\nReport\n"# col";"row";"z"\npx;px;m\n4;3;1250,5\n17;10;-12\n',
        "# x,y,z\nrow,col,z\n3,4,1250.5\n10,17,-12\n",
    ],
)
def test_header_may_be_a_comment(tmp_path, text):
    assert_allclose(read_table(tmp_path, text), POINTS)


@pytest.mark.parametrize(
    "comment", ["col row value", "row col height (ft)", "lat and lon of peaks"]
)
def test_comment_that_contradicts_default_columns_is_rejected(tmp_path, comment):
    with pytest.raises(ValueError, match="not a valid header"):
        read_table(tmp_path, f"# {comment}\n3 4 5\n")
