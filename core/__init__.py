"""Everything that needs no QGIS. Nothing in here imports qgis, Qt or osgeo."""
