"""A model as a Python module that needs only the standard library."""
