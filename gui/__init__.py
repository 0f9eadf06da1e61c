"""The panel: widgets and map tools over `core.workflows.live`. `qgis_process` never loads it."""
