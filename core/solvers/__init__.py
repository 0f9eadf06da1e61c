"""The mathematics, on NumPy arrays of shape (pixels, bands), with nothing of files or maps.

The provider reads the tables of learners and detectors as it loads, so these modules import
NumPy alone. The package `emil` also needs SciPy, and is imported only when a run starts.
"""
