"""Small rasters in the formats of radar processors, written without the code under test."""

from pathlib import Path

import numpy as np
import rasterio

ROWS, COLUMNS = 12, 20
TRANSFORM = (0.001, 0.0, 150.0, 0.0, -0.002, -34.0)
_RNG = np.random.default_rng(0)
PHASE = _RNG.uniform(-np.pi, np.pi, (ROWS, COLUMNS)).astype(np.float32)
AMPLITUDE = _RNG.uniform(1, 9, PHASE.shape).astype(np.float32)
COHERENCE = _RNG.uniform(0.1, 1, PHASE.shape).astype(np.float32)
IGRAM = (AMPLITUDE * np.exp(1j * PHASE)).astype(np.complex64)
PAR = f"""Gamma DIFF&GEO DEM/MAP parameter file
title: Süd
DEM_projection:     EQA
data_format:        REAL*4
width:                {COLUMNS}
nlines:               {ROWS}
corner_lat:    -34.0010000  decimal degrees
corner_lon:     150.0005000  decimal degrees
post_lat:   -2.00000e-03  decimal degrees
post_lon:    1.00000e-03  decimal degrees
ellipsoid_name: WGS 84
"""


def write_geotiff(path, data, transform=TRANSFORM, crs="EPSG:4326", tags=(), **profile):
    bands = data.reshape(-1, *data.shape[-2:])
    profile |= dict(zip(("count", "height", "width"), bands.shape, strict=True))
    profile = {"driver": "GTiff", "dtype": data.dtype, "crs": crs} | profile
    affine = transform and rasterio.Affine(*transform)
    with rasterio.open(path, "w", transform=affine, **profile) as file:
        file.write(bands)
        for name, value in dict(tags).items():
            setattr(file, name, value)
    return Path(path)


def write_envi(path, data, shape=(ROWS, COLUMNS)):
    data.astype(data.dtype.newbyteorder(">")).tofile(path)
    Path(path).with_suffix(".hdr").write_text(
        f"ENVI\nsamples = {shape[1]}\nlines = {shape[0]}\nbands = 1\nheader offset = 0\n"
        f"data type = {6 if data.dtype.kind == 'c' else 4}\ninterleave = bsq\nbyte order = 1\n"
    )
    return Path(path)


def write_isce(path, *bands):
    np.stack(bands, axis=1).tofile(path)
    data_type = "CFLOAT" if bands[0].dtype.kind == "c" else "FLOAT"
    properties = {"WIDTH": COLUMNS, "LENGTH": ROWS, "NUMBER_BANDS": len(bands)}
    properties |= {"DATA_TYPE": data_type, "SCHEME": "BIL", "BYTE_ORDER": "l"}
    text = "".join(
        f'<property name="{k}"><value>{v}</value></property>' for k, v in properties.items()
    )
    Path(f"{path}.xml").write_text(f"<imageFile>{text}</imageFile>")
    return Path(path)


def write_roi_pac(path, *bands):
    np.stack(bands, axis=1).tofile(path)
    Path(f"{path}.rsc").write_text(f"WIDTH {COLUMNS}\nFILE_LENGTH {ROWS}\n")
    return Path(path)


def write_vrt(path, data):
    data.tofile(path)
    data_type = "CFloat32" if data.dtype.kind == "c" else "Float32"
    Path(f"{path}.vrt").write_text(
        f'<VRTDataset rasterXSize="{COLUMNS}" rasterYSize="{ROWS}">'
        f'<VRTRasterBand band="1" dataType="{data_type}" subClass="VRTRawRasterBand">'
        f'<SourceFilename relativeToVRT="1">{path}</SourceFilename></VRTRasterBand></VRTDataset>'
    )
    return Path(path)


def write_gamma(path, data):
    data.astype(data.dtype.newbyteorder(">")).tofile(path)
    Path(path).with_name("scene.dem_par").write_text(PAR, encoding="utf-8")
    return Path(path)
