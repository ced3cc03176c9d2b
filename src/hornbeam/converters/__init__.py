"""Models that other libraries fitted, as `Model`s that take the same leaf for every row.

Each library's module restates its trees as `SourceTree`s, whose tests are already ours, and `layout` lays these
out. No library is imported, and nothing is unpickled.
"""
