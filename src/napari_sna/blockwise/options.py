"""The choice between in-memory and blockwise execution."""

from dataclasses import dataclass
from typing import Any

from napari_sna._utils.arrays import get_block_source, is_lazy
from napari_sna._utils.files import PathLike, to_local_path
from napari_sna._utils.optional import import_optional
from napari_sna._utils.validation import validate_integer

_MIN_BLOCK_SIZE = 8


@dataclass(frozen=True)
class BlockOptions:
    size: int | None  # None selects `choose_block_size`
    store: PathLike | None  # None selects a temporary directory


def resolve_block_options(
    image: Any, block_size: int | None, store: PathLike | None
) -> BlockOptions | None:
    """Return the validated options of a blockwise call, or None if the call runs in memory."""
    if block_size is not None:
        block_size = validate_integer("block_size", block_size, _MIN_BLOCK_SIZE)
    elif store is None and not is_lazy(get_block_source(image)):
        return None
    import_optional("dask.array", "dask", "blockwise processing")
    return BlockOptions(block_size, None if store is None else to_local_path("store", store))
