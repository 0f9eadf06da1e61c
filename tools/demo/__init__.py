"""The main job on a real scene, through qgis_process."""
