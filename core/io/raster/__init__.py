"""Rasters as cubes of physical values: opening them, and reading what a job needs."""
