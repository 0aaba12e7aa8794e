"""File-to-file operations, which the `sna` command runs and scripts can call."""

from napari_sna.pipelines.blocks import Blocks
from napari_sna.pipelines.color import cluster_file, distance_map_file, grow_regions_file
from napari_sna.pipelines.object_batch import BatchResult, segment_objects_batch
from napari_sna.pipelines.object_jobs import ImageResult
from napari_sna.pipelines.objects import segment_objects_file
from napari_sna.pipelines.phase import dem_file, unwrap_file
from napari_sna.pipelines.segmentation import segment_file
from napari_sna.pipelines.training import train_model_files

__all__ = [
    "BatchResult",
    "Blocks",
    "ImageResult",
    "cluster_file",
    "dem_file",
    "distance_map_file",
    "grow_regions_file",
    "segment_file",
    "segment_objects_batch",
    "segment_objects_file",
    "train_model_files",
    "unwrap_file",
]
