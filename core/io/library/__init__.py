"""Spectral libraries, read from files. Inside, a fault is a ValueError that names the cause."""

from .formats import read_library

__all__ = ["read_library"]
