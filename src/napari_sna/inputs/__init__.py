"""Validation of images and frame stacks, and estimation of their noise."""
