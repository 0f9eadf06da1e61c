"""Everything that needs no QGIS. Nothing in here imports qgis or Qt, or needs osgeo."""
