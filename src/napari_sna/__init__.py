"""Segmentation hierarchies and graph partition by stochastic nested aggregation."""

from napari_sna.color.clustering import cluster
from napari_sna.color.distance_maps import distance, distance_map
from napari_sna.color.region_growing import grow_regions
from napari_sna.color.result import Classes
from napari_sna.correction.api import correct
from napari_sna.graph.affinities import segment_affinities
from napari_sna.graph.lifted import make_lifted_edges
from napari_sna.graph.partition import Partition, multicut
from napari_sna.graph.region_graph import RegionGraph, build_region_graph
from napari_sna.hierarchy.api import Hierarchy, load
from napari_sna.measurements.objects import measure_objects
from napari_sna.objects.api import segment_objects
from napari_sna.objects.fitting import train_model
from napari_sna.objects.model import ObjectModel
from napari_sna.objects.result import Objects
from napari_sna.segmentation.api import segment
from napari_sna.terrain.api import displacement, height
from napari_sna.unwrapping.api import residues, unwrap
from napari_sna.unwrapping.result import Unwrapped

__all__ = [
    "Classes",
    "Hierarchy",
    "ObjectModel",
    "Objects",
    "Partition",
    "RegionGraph",
    "Unwrapped",
    "build_region_graph",
    "cluster",
    "correct",
    "displacement",
    "distance",
    "distance_map",
    "grow_regions",
    "height",
    "load",
    "make_lifted_edges",
    "measure_objects",
    "multicut",
    "residues",
    "segment",
    "segment_affinities",
    "segment_objects",
    "train_model",
    "unwrap",
]


def __getattr__(name: str) -> str:
    """Look up `__version__` on demand, because importing importlib.metadata is slow."""
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib.metadata import version

    return version("napari-sna")
