"""Cutting a grown tree back. Each pruner only works out which nodes `Tree.collapse` should make leaves."""
