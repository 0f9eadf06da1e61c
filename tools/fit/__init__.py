"""Fits the numbers that come with Bagsight, to tasks with known truth."""
