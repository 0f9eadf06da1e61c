"""Frozen value types that the other layers pass around."""
