"""Nested partitions of an image, and their file format."""
