"""The model file: one self-contained JSON document, described in docs/files.md."""

from .document import VERSION, read_model, write_model

__all__ = ["VERSION", "read_model", "write_model"]
