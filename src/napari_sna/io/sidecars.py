"""Finding the data file of a sidecar, and the two files of a complex pair."""

import re
from pathlib import Path

from napari_sna._utils.files import get_stem
from napari_sna.io.formats import dimap, gamma
from napari_sna.io.formats.vrt import find_vrt_source

# Maps the suffix of a world file to the suffixes of its image.
_WORLD_FILE_SUFFIXES = {
    **dict.fromkeys([".tfw", ".tifw", ".tiffw"], (".tif", ".tiff")),
    **dict.fromkeys([".pgw", ".pngw"], (".png",)),
    **dict.fromkeys([".jgw", ".jpgw"], (".jpg", ".jpeg")),
    ".wld": (".tif", ".tiff", ".png", ".jpg", ".jpeg"),
}
_SIDECAR_SUFFIXES = (
    *(".xml", ".hdr", ".rsc", ".vrt", ".dim", ".prj", ".ovr", ".aux"),
    *(".json", ".bval", ".bvec", ".mat"),
    *_WORLD_FILE_SUFFIXES,
)
# These files may have the same stem as a raster, but no header describes them.
_IGNORED_SUFFIXES = (".png", ".jpg", ".bmp", ".ras", ".kml", ".kmz", ".txt", ".csv", ".tif", ".npy")
# The text that marks the real and imaginary files, and a pattern for its position in a name.
_COMPLEX_MARKERS = (
    ("i_", "q_", r"^(i_|q_)"),  # SNAP
    ("_part-real", "_part-imag", r"_part-(real|imag)(?=[_.])"),  # BIDS
    ("_real", "_imaginary", r"_(real|imaginary)(?=\.nii)"),  # dcm2niix
)


def is_sidecar(path: Path) -> bool:
    """Return whether `path` contains only metadata of a raster."""
    if path.suffix.lower() == ".msk":  # GDAL's a.tif.msk, unlike the raster a.msk of ROI_PAC.
        return "." in path.stem and path.with_suffix("").is_file()
    is_header = path.suffix.lower() in _SIDECAR_SUFFIXES or path.name.lower().endswith(".hdr.gz")
    return is_header or gamma.is_parameter_file(path)


def find_data_path(path: Path) -> Path:
    """Return the data file that a sidecar describes, or `path` if it is not a sidecar."""
    if not is_sidecar(path):
        return path
    if dimap.is_dimap(path):
        return dimap.find_main_file(path)
    if path.suffix.lower() == ".vrt":
        return find_vrt_source(path)
    is_gamma = gamma.is_parameter_file(path)
    stem = path.name[:-4] if is_gamma else get_stem(path).removesuffix(".aux")
    if path.with_name(stem).is_file():
        return path.with_name(stem)
    files = sorted(filter(Path.is_file, path.parent.iterdir()))
    if suffixes := _WORLD_FILE_SUFFIXES.get(path.suffix.lower()):
        return _get_single_path(
            [f for f in files if f.stem == stem and f.suffix.lower() in suffixes]
        )
    candidates = [
        f for f in files if not is_sidecar(f) and f.suffix.lower() not in _IGNORED_SUFFIXES
    ]
    if not is_gamma:
        return _get_single_path([file for file in candidates if get_stem(file) == stem])
    grid = gamma.read_grid(path)
    matching_size = [file for file in candidates if grid and grid.infer_dtype(file)]
    matching_name = [f for f in matching_size if stem in (f.stem, f.name.replace(".", "_"))]
    return _get_single_path(matching_name or matching_size)


def find_complex_pair(path: Path) -> tuple[Path, Path] | None:
    """Return the real and imaginary files, if `path` is one of them and both exist."""
    for *markers, pattern in _COMPLEX_MARKERS:
        real, imaginary = (path.with_name(re.sub(pattern, m, path.name)) for m in markers)
        if real != imaginary and real.is_file() and imaginary.is_file():
            return real, imaginary
    return None


def is_complex_part(path: Path) -> bool:
    """Return whether the name of `path` rules out that it holds phase without its other part."""
    return re.search(r"^[iq]_ifg|_part-(real|imag)[_.]|_imaginary\.nii", path.name) is not None


def _get_single_path(paths: list[Path]) -> Path:
    if not paths:
        raise ValueError("the file is a sidecar, and its data file was not found")
    if len(paths) > 1:
        names = ", ".join(path.name for path in paths)
        raise ValueError(f"the sidecar matches several data files ({names}): open one of them")
    return paths[0]
