"""Maps of scores: streamed from a cube, written to a file, and read again."""
