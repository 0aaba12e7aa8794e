"""The blockwise drivers of the segmentation models. They require Dask."""
