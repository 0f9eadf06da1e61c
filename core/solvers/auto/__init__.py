"""The automatic method, described in docs/auto.md."""
