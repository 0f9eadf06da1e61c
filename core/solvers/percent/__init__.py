"""Percent cover, learned from plots whose label is a proportion."""
