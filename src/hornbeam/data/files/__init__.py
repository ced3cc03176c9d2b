"""Table files, as people really save them: delimited text, workbooks, Parquet, Arrow, JSON and ARFF.

`source` tells the format and hands the file to that format's module, which yields `Batch`es of cells. `reader` works
out the kind of each column, and `convert` reads cells as values of a known kind.
"""
