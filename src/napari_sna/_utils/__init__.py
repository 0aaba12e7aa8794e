"""Validation, progress, errors, files and memory: helpers that depend on no feature."""
