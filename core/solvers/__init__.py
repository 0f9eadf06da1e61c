"""The mathematics, on NumPy arrays of shape (pixels, bands), with nothing of files or maps.

The provider reads the tables of learners and rules as it loads. So the modules that those need
import NumPy alone at the top, and SciPy inside the function that uses it.
"""
