"""Land cover from rough polygons, described in docs/methods.md."""
