"""Questions answered from saved arrays, with NumPy and SciPy alone."""
