"""Growing binary trees with exact splits.

Words used throughout:

key     A value's rank in its column (see `data.keys`).
cost    A node's weight times its impurity. A split's *gain* is the cost that it removes.
excess  The sum of weight * (target - the node's mean) over some rows. Over the whole node it is zero.
item    A row of the node, or a *group* of its rows: a bucket of neighbouring keys, or a category.
tally   An item's four sums: rows, weight, excess, and the excess of its rows that lie above the mean.
entry   An item and a key in one integer, `key << 32 | item`, so that entries sort by key.
slot    A class, or an output. A *wide* node, one with more than two classes or several outputs, keeps a
        sum for each slot beside the tallies. Other nodes need only the tallies.

Every kind of column ends the same way: as entries in order, which `scan` cuts at the best place.
"""
