"""Searching for the best tree within a number of leaves.

Greedy growth takes the split that gains most at once, and so misses one that only prepares for better ones.
Here a node has several `candidates`. Each is judged by its `completion`: the tree that greedy growth makes
below it, pruned to the leaves that are left. The best is improved by `rerouting`, and its children are then
searched in the same way (`search`). This is the rollout of LicketySPLIT (Babbar and others, 2025).

Completions come from the ordinary grower, so every criterion and constraint holds as in any other tree.
`trust` lets cross-validation decide how many levels of looking ahead to trust.
"""
