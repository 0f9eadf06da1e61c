"""Fits the judge of the automatic method."""
