import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.rasters import (
    COHERENCE,
    COLUMNS,
    PHASE,
    ROWS,
    write_geotiff,
)

from napari_sna import io


def test_rejects_raster_on_different_grid():
    like = io.read_phase(write_geotiff("a.tif", PHASE))
    np.save("b.npy", COHERENCE[1:])
    with pytest.raises(ValueError, match=r"shape \(11, 20\), but a.tif has \(12, 20\)"):
        io.read_coherence("b.npy", like=like)
    shifted_transform = (0.001, 0.0, 150.003, 0.0, -0.002, -34.0)
    with pytest.raises(ValueError, match=r"3\.0 pixels from"):
        io.read_coherence(write_geotiff("b.tif", COHERENCE, shifted_transform), like=like)


def test_read_dem_resamples_to_reference_grid():
    like = io.read_phase(write_geotiff("a.tif", PHASE))
    rows, columns = np.mgrid[:30, :30] + 0.5
    coarse_transform = (0.004, 0.0, 149.98, 0.0, -0.004, -33.98)
    plane = (1000 * (0.004 * columns - 0.02) + 3000 * (0.004 * rows - 0.02)).astype(np.float32)
    rows, columns = np.mgrid[:ROWS, :COLUMNS] + 0.5
    dem = io.read_dem(write_geotiff("dem.tif", plane, coarse_transform), like=like)
    assert_allclose(dem.data, columns + 6 * rows, atol=1e-3)


UTM_TRANSFORM = (30, 0, 500_000, 0, -30, 4_100_000)


@pytest.mark.parametrize("transform", [UTM_TRANSFORM, None])
@pytest.mark.parametrize("crs", ["EPSG:32612", "EPSG:32711", "EPSG:4326", 'LOCAL_CS["site"]'])
@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_rejects_raster_in_another_crs(crs, transform):
    like = io.read_phase(write_geotiff("a.tif", PHASE, transform, "EPSG:32611"))
    with pytest.raises(ValueError, match=r"CRS .* but a\.tif has EPSG:32611"):
        io.read_coherence(write_geotiff("b.tif", COHERENCE, transform, crs), like=like)


@pytest.mark.parametrize("crs", ["EPSG:26911", "+proj=utm +zone=11 +ellps=WGS84", None])
def test_accepts_crs_that_gives_same_positions(crs):
    like = io.read_phase(write_geotiff("a.tif", PHASE, UTM_TRANSFORM, "EPSG:32611"))
    io.read_coherence(write_geotiff("b.tif", COHERENCE, UTM_TRANSFORM, crs), like=like)


def test_accepts_longitudes_that_differ_by_360_degrees():
    like = io.read_phase(write_geotiff("a.tif", PHASE, (0.1, 0, 240, 0, -0.1, 35)))
    io.read_mask(write_geotiff("b.tif", COHERENCE, (0.1, 0, -120, 0, -0.1, 35)), like=like)


def test_read_dem_reprojects_grid_with_same_transform():
    like = io.read_phase(write_geotiff("a.tif", PHASE, UTM_TRANSFORM, "EPSG:32611"))
    with pytest.raises(ValueError, match="no valid heights"):
        io.read_dem(write_geotiff("b.tif", COHERENCE, UTM_TRANSFORM, "EPSG:32612"), like=like)
