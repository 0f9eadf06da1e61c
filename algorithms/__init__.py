"""The Processing algorithms, and the adapters that they share.

Nothing here may import rasterio, geopandas, shapely or SciPy as it loads: one missing package
would remove the whole provider. They are imported when a run starts.
"""
