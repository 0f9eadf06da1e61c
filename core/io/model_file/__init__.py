"""The model file: one self-contained JSON document, described in docs/files.md."""

from .document import VERSION, is_model_file, read_model, write_model

__all__ = ["VERSION", "is_model_file", "read_model", "write_model"]
