"""Spectral libraries, read from files."""

from .columns import read_library

__all__ = ["read_library"]
