"""Finding a kernel's machine code and running it. Only code that is not on disk yet needs Numba.

call -> argument_types -> fingerprint -> cache -----------------> loader -> machine code
                                           `-- if absent: compiler --'
"""
