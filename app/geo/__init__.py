"""Grids, descriptors and corridor geometry."""
