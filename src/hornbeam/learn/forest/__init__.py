"""Forests and bagging: what each tree is grown on, and what the rows left out say about it."""
