"""Damaged files for the parsers that the project wrote itself."""
