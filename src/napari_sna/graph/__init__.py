"""Partition of general graphs."""
