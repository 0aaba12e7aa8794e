"""Rendering of results as images and meshes, without a viewer."""
