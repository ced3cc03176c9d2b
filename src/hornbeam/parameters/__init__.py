"""Each parameter's default, allowed values and help, declared once.

Constructors, validation, docstrings and command-line flags all follow from these declarations. Nothing here
imports NumPy, Numba or scikit-learn, so that `hornbeam --help` is quick.
"""
