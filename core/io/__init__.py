"""Rasters, labels and model files, in and out."""
