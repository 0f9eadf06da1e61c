"""Benchmarks: every long run and every timing."""
