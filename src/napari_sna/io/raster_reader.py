"""Reading phase, coherence, masks and heights: band selection and decoding to physical units."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from napari_sna._utils.arrays import is_lazy
from napari_sna._utils.files import PathLike, is_zarr
from napari_sna.io.bands import (
    classify_name,
    find_band,
    find_complex_bands,
    is_unnamed,
    make_ambiguity_error,
    select_band,
)
from napari_sna.io.formats.dimap import is_dimap
from napari_sna.io.grids import check_same_grid, resample_to_grid
from napari_sna.io.interface import Content, ReadRequest, read_signature
from napari_sna.io.phase_units import rescale_to_radians
from napari_sna.io.raster import Band, EncodedRaster, Raster, is_nodata, wrap_read_errors
from napari_sna.io.registry import detect_format
from napari_sna.io.sidecars import find_complex_pair, find_data_path, is_complex_part, is_sidecar
from napari_sna.io.windows import Lazy, to_numpy_or_dask

# The keywords of `unwrap` and `height` that accept an array on the grid of the phase.
COMPANIONS = (
    *("corr", "mask", "weights", "reference", "components", "flat_earth"),
    *("height_of_ambiguity", "wavelength", "baseline", "slant_range", "incidence"),
)
_FEET_PATTERN = r"^ft|f(oo|ee)t|-ft$"
_MIN_PERCENT_CODES = 16  # With this many coherence codes up to 100, 255 is a fill value.
_VOID_HEIGHTS = (-9999, -32767, -32768)  # The fill values of SRTM, ASTER and DTED.
_MAX_HEIGHT = np.float64(1e30)  # Beyond it lie fill values such as -FLT_MAX.
# Radar processors store amplitude as the first of two bands in these formats.
_AMPLITUDE_FIRST_FORMATS = ("ISCE", "ROI_PAC", "VRT")
_RADAR_FORMATS = (*_AMPLITUDE_FIRST_FORMATS, "ENVI", "EHdr")


class ReadOptions(TypedDict, total=False):
    """The keyword arguments of `read_raster`."""

    band: int | str | None
    width: int | None
    dtype: DTypeLike | None
    par: PathLike | None
    scale: float | None
    nodata: float | None
    lazy: Lazy


def read_raster(
    path: PathLike, *, like: Raster | None = None, **options: Unpack[ReadOptions]
) -> Raster:
    """Read the first band of a local raster. `path` may also be its sidecar file.

    The file's scale and offset are applied, and no-data values become NaN.

    Parameters
    ----------
    like : Raster, optional
        A reference raster, which must be on the same grid. It supplies the width and byte order
        of a headerless file.
    band : int or str, optional
        A 1-based band number, or the name of a band or of an HDF5 or netCDF dataset.
    width, dtype : optional
        The number of columns and the data type, such as ``">f4"``, of a headerless file.
    par : path, optional
        The GAMMA parameter file, if those in the raster's directory are ambiguous.
    scale : float, optional
        A factor that is applied after the file's scale. `read_phase` applies it to the stored
        values instead if those then span exactly one cycle.
    nodata : float, optional
        The stored value that marks missing data. It overrides the file's no-data value.
    lazy : bool or callable, optional
        Return a Dask array if the format supports it. A callable decides from the `Size`.

    Raises
    ------
    ValueError
        If the file is damaged, truncated or ambiguous.
    """
    with _open_bands(path, like, options) as bands:
        return check_same_grid(_decode_raster(bands[0].load(), options), like)


def read_phase(path: PathLike, **options: Unpack[ReadOptions]) -> Raster:
    """Read a complex interferogram, or phase in radians. See `read_raster` for the options."""
    with _open_bands(path, None, options, select=False) as bands:
        selector = options.get("band")
        selected = None if selector is None else select_band(bands, selector)
        if pair := find_complex_bands(bands, selected) or _find_complex_files(Path(path), options):
            return _read_complex(*pair, options)
        if band := selected or find_band(bands, "phase"):
            return _decode_phase(band.load(), options)
        second, amplitude = _load_with_amplitude(bands, "phase")
        is_signed = (second.raster.data < 0).any()
        if not (is_signed or second.format_name in _AMPLITUDE_FIRST_FORMATS):
            raise make_ambiguity_error(bands, "phase")
        return replace(_decode_phase(second, options), amplitude=amplitude)


def read_coherence(
    path: PathLike, *, like: Raster | None = None, **options: Unpack[ReadOptions]
) -> Raster:
    """Read coherence in [0, 1], from the band with that name or the one that follows amplitude.

    In uint8, 255 means 1.
    """
    with _open_bands(path, like, options, "probabilities") as bands:
        encoded = _load_quantity(bands, "coherence")
        data, is_unscaled = encoded.raster.data, encoded.scale == 1 and options.get("scale") is None
        if data.dtype.kind == "c":
            encoded = replace(encoded, raster=replace(encoded.raster, data=np.abs(data)))
        raster = check_same_grid(_decode_raster(encoded, options), like)
        if data.dtype == np.uint8 and is_unscaled:
            raster = replace(raster, data=_decode_byte_coherence(raster.data))
        return raster


def read_mask(
    path: PathLike, *, like: Raster | None = None, **options: Unpack[ReadOptions]
) -> Raster:
    """Read a boolean mask, which is True where the file has a valid nonzero value."""
    with _open_bands(path, like, options, "mask") as bands:
        raster = check_same_grid(_decode_raster(_load_quantity(bands, "mask"), options), like)
    return replace(raster, data=(raster.data != 0) & ~np.isnan(raster.data))


def read_dem(
    path: PathLike, *, like: Raster | None = None, **options: Unpack[ReadOptions]
) -> Raster:
    """Read heights in meters, resampled to the grid of `like` if both are georeferenced."""
    with _open_bands(path, like, options) as bands:
        encoded = _load_quantity(bands, "height")
        if options.get("scale") is None and re.search(_FEET_PATTERN, encoded.value_unit.lower()):
            options["scale"] = 1200 / 3937 if "us" in encoded.value_unit.lower() else 0.3048
        if options.get("nodata") is None and encoded.scale == 1:
            encoded = _mask_void_heights(encoded)
        raster = _decode_raster(encoded, options)
        raster = replace(raster, data=raster.data.astype(np.float32, copy=False))
        return raster if like is None else resample_to_grid(raster, like)


def read_companion(
    path: PathLike, name: str, *, like: Raster | None = None, **options: Unpack[ReadOptions]
) -> Raster:
    """Read the array for the keyword `name` in `COMPANIONS`, from the band with a matching name."""
    if read := {"corr": read_coherence, "mask": read_mask, "reference": read_dem}.get(name):
        return read(path, like=like, **options)
    content: Content = "labels" if name == "components" else "values"
    with _open_bands(path, like, options, content) as bands:
        band = find_band(bands, name, *["amplitude"] * (name == "weights"))
        if band is None and name == "incidence" and Path(path).name.startswith("los."):
            band = bands[0]  # ISCE's line of sight: the incidence angle, and then the azimuth.
        if band is None:
            raise make_ambiguity_error(bands, name)
        return check_same_grid(_decode_raster(band.load(), options), like)


@contextmanager
def _open_bands(
    path: PathLike,
    like: Raster | None,
    options: ReadOptions,
    content: Content = "values",
    *,
    select: bool = True,
) -> Iterator[list[Band]]:
    """Yield the bands, or with `select` only that of the `band` option. Add `path` to errors."""
    if not (Path(path).is_file() or is_zarr(path)):
        raise FileNotFoundError(f"{path} is not a local file")
    with wrap_read_errors(Path(path)):
        bands, selector = _list_bands(Path(path), like, options, content), options.get("band")
        yield [select_band(bands, selector)] if select and selector is not None else bands


def _list_bands(
    path: Path, like: Raster | None, options: ReadOptions, content: Content = "values"
) -> list[Band]:
    if unknown := options.keys() - ReadOptions.__optional_keys__:
        raise TypeError(f"unknown option: {', '.join(sorted(unknown))}")
    data_path = path if path.is_dir() else find_data_path(path)
    request = ReadRequest(
        data_path,
        b"" if path.is_dir() else read_signature(data_path),
        lazy=options.get("lazy", False),
        sidecar=path if is_sidecar(path) else None,
        width=options.get("width"),
        dtype=options.get("dtype"),
        par=None if (par := options.get("par")) is None else Path(par),
        like=like,
        content=content,
    )
    file_format = detect_format(request, "list_bands")
    assert file_format.list_bands
    if not (bands := file_format.list_bands(request)):
        raise ValueError("the file contains no raster")
    if (scale := options.get("scale")) is not None and (scale == 0 or not math.isfinite(scale)):
        raise ValueError(f"scale must be finite and nonzero, got {scale}")
    return bands


def _find_complex_files(path: Path, options: ReadOptions) -> tuple[Band, Band] | None:
    """Return the real and imaginary bands, if they are two files and `path` is one of them."""
    if is_dimap(path):
        return None
    if pair := find_complex_pair(data_path := find_data_path(path)):
        real, imaginary = (_list_bands(part, None, options)[0] for part in pair)
        return real, imaginary
    if is_complex_part(data_path):
        raise ValueError("phase requires both the real and the imaginary file, but one is missing")
    return None


def _load_quantity(bands: list[Band], quantity: str) -> EncodedRaster:
    """Load the band with the name of `quantity`, or else the one that follows amplitude."""
    if band := find_band(bands, quantity):
        return band.load()
    encoded, _ = _load_with_amplitude(bands, quantity)
    # Elsewhere, the second band of a mask or DEM is more often its accuracy or another mask.
    if (
        quantity != "coherence"
        and is_unnamed(bands[0])
        and encoded.format_name not in _RADAR_FORMATS
    ):
        raise make_ambiguity_error(bands, quantity)
    return encoded


def _load_with_amplitude(bands: list[Band], quantity: str) -> tuple[EncodedRaster, Any]:
    """Return the second of two bands and the amplitude in the first, where 0 means no data."""
    if (
        len(bands) != 2
        or not (is_unnamed(bands[0]) or classify_name(bands[0].name) == "amplitude")
        or classify_name(bands[1].name)
    ):
        raise make_ambiguity_error(bands, quantity)
    amplitude, second = _decode_raster(bands[0].load(), {}).data, bands[1].load()
    if amplitude.dtype.kind == "c" or amplitude.shape != second.raster.data.shape:
        raise make_ambiguity_error(bands, quantity)
    if (amplitude < 0).any():
        raise make_ambiguity_error(bands, quantity)
    if not (amplitude > 0).any():  # Some processors write an all-zero amplitude band.
        return second, None
    return _restrict_valid_mask(second, amplitude != 0), amplitude


def _decode_byte_coherence(codes: Any) -> Any:
    """Scale 0-255 to 0-1. Raise if the codes, apart from NaN and a fill of 255, may be percent."""
    top = float(np.where(codes < 255, codes, 0).max())
    has_255 = bool((codes == 255).any())
    if 1 < top <= 100 and not (
        has_255 and len(np.asarray(np.unique(codes[codes < 255]))) < _MIN_PERCENT_CODES
    ):
        raise ValueError(
            f"the uint8 coherence ranges up to {top:g}, so 1 may be stored as 100 (percent) or as "
            "255: record its scale in the file, or read it with a scale of 1/100 or 1/255"
        )
    return codes if top <= 1 and not has_255 else codes / np.float32(255)


def _mask_void_heights(encoded: EncodedRaster) -> EncodedRaster:
    """Mark the conventional fill values as missing, even if the file does not declare them."""
    data = encoded.raster.data
    if not is_lazy(data):
        low, high = np.fmin.reduce(data, axis=None), np.fmax.reduce(data, axis=None)
        if low > max(_VOID_HEIGHTS) and high <= _MAX_HEIGHT:
            return encoded
    return _restrict_valid_mask(
        encoded, ~(np.isin(data, _VOID_HEIGHTS) | (np.abs(data) > _MAX_HEIGHT))
    )


def _restrict_valid_mask(encoded: EncodedRaster, is_valid: Any) -> EncodedRaster:
    valid_mask = encoded.valid_mask
    return replace(encoded, valid_mask=is_valid if valid_mask is None else valid_mask & is_valid)


def _decode_raster(encoded: EncodedRaster, options: ReadOptions) -> Raster:
    """Apply the scale and offset, and replace missing values with NaN."""
    data = encoded.raster.data
    if data.dtype.kind not in "biufc":
        raise ValueError(f"the data type must be numeric, got {data.dtype}")
    if (nodata := options.get("nodata")) is None:
        nodata = encoded.nodata
    scale = options.get("scale") or 1
    missing = None if encoded.valid_mask is None else ~encoded.valid_mask
    if nodata is not None and not math.isnan(nodata):
        nodata_mask = is_nodata(data, nodata)
        missing = nodata_mask if missing is None else missing | nodata_mask
    is_scaled = (encoded.scale, encoded.offset, scale) != (1, 0, 1)
    has_missing = missing is not None and (is_lazy(missing) or missing.any())
    dtype = np.result_type(data, np.float32) if is_scaled or has_missing else data.dtype
    data = data.astype(dtype.newbyteorder("="), copy=False)
    if has_missing:
        data = _set_nan(data, missing)
    if is_scaled:
        data *= encoded.scale * scale
        data += encoded.offset * scale
    return replace(encoded.raster, data=data)


def _set_nan(data: Any, mask: Any) -> Any:
    """Return `data` with NaN where `mask` is True. A NumPy array is modified in place."""
    if is_lazy(data):
        return np.where(mask, data.dtype.type(np.nan), data)
    data[mask] = np.nan
    return data


def _make_complex(real: NDArray[Any], imaginary: NDArray[Any]) -> NDArray[np.complex64]:
    data = np.empty(real.shape, np.complex64)
    data.real, data.imag = real, imaginary
    return data


def _read_complex(real_band: Band, imaginary_band: Band, options: ReadOptions) -> Raster:
    # A no-data value of 0 applies only where both parts are 0, and complex 0 is already invalid.
    parts = (band.load() for band in (real_band, imaginary_band))
    real, imaginary = (_decode_raster(replace(p, nodata=p.nodata or None), options) for p in parts)
    check_same_grid(imaginary, real)
    real_data: Any = real.data
    if is_lazy(real_data):
        imaginary_data = to_numpy_or_dask(imaginary.data).rechunk(real_data.chunks)
        data = real_data.map_blocks(_make_complex, imaginary_data, dtype="complex64")
    else:
        data = _make_complex(real_data, imaginary.data)
    return replace(real, data=data, files=real.files + imaginary.files)


def _decode_phase(encoded: EncodedRaster, options: ReadOptions) -> Raster:
    """Decode real phase to radians. Complex values stay complex."""
    dtype = encoded.raster.data.dtype
    if dtype == np.uint64:  # `to_scalar_map` packs colors into uint64.
        raise ValueError("phase must be one angle per pixel, got colors or uint64 values")
    if (nodata := options.get("nodata")) is not None:
        encoded = replace(encoded, nodata=nodata)
    if dtype.kind in "biuf":
        encoded = rescale_to_radians(encoded, options.get("scale"))
        options = {**options, "scale": None}
    if dtype.kind == "f" and _uses_zero_as_nodata(encoded):
        encoded = replace(encoded, nodata=0)
    return _decode_raster(encoded, options)


def _uses_zero_as_nodata(encoded: EncodedRaster) -> bool:
    """Detect zero fill, which radar processors use without declaring it."""
    has_nodata_value = encoded.nodata is not None and not math.isnan(encoded.nodata)
    if has_nodata_value or encoded.format_name in ("", "NIfTI"):
        return False
    if encoded.format_name == "ROI_PAC":
        return True
    # Measured phase is never exactly 0 in a 2×2 neighborhood.
    is_zero = encoded.raster.data == 0
    is_zero_pair = is_zero[..., 1:] & is_zero[..., :-1]
    return bool((is_zero_pair[..., 1:, :] & is_zero_pair[..., :-1, :]).any())
