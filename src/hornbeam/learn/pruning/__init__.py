"""Cutting a grown tree back. Each pruner only works out which nodes `Tree.collapse` should make leaves.

`learn.tree` follows the settings from growing to the pruned tree, and is the place to start reading.
"""
