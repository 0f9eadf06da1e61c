"""Spectral libraries, read from files."""

from .table import read_library

__all__ = ["read_library"]
