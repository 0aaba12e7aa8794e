from pathlib import Path

import dask.array
import numpy as np
import pytest
from support.rasters import PHASE, TRANSFORM

from napari_sna import io

resource = pytest.importorskip("resource")


@pytest.mark.parametrize("data", [PHASE, np.uint16(PHASE > 0)], ids=["raw", "compressed"])
def test_tiled_write_raises_os_error_at_any_file_size_limit(data):
    like = io.Raster(data, io.Georeference(TRANSFORM, "EPSG:4326"))
    array = dask.array.from_array(data)
    io.write_raster("complete.tif", array, like=like)
    size = Path("complete.tif").stat().st_size
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for limit in (4, 8, *range(0, min(size, 1200), 47), size // 2, size - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
        try:
            with pytest.raises(OSError, match="not written"):
                io.write_raster("a.tif", array, like=like)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert list(Path().iterdir()) == [Path("complete.tif")]
