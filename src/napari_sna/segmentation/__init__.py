"""Segmentation of images into hierarchies of regions."""
