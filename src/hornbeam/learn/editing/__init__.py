"""Changing a fitted tree by hand.

An edit changes only the tree's tests. `recount` then sends the given rows through them, and works out every
node's counts and value afresh, so that an edited tree says nothing that these rows do not bear out.

rows       Reading X and y under a fitted model, and finding the rows at a node
descent    Sending rows down a tree, a level at a time
recount    A tree's counts and values, from its tests and some rows
surgery    Putting subtrees in and taking splits out
search     Each column's best split at a node
chosen     The split that a person asks for, by a threshold or a list of categories
resampling Fitting again on bootstrap samples
edits      `split`, `grow`, `collapse`, `round_thresholds` and `refit`
"""
