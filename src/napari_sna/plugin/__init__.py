"""The napari plugin. `napari.yaml` lists its widgets, readers, writers and samples."""
