"""The demo, the benchmarks and the set-up helper. Not part of the installed plugin."""
