"""Growing binary trees with exact splits.

Words used throughout:

key     A value's rank in its column (see `data.keys`).
cost    A node's weight times its impurity. A split's *gain* is the cost that it removes.
bar     The gain that a cut must exceed to be worth a look.
excess  The sum of weight * (target - the node's mean) over some rows. Over the whole node it is zero.
tally   Four sums over some rows: their number, weight and excess, and the *rise*, which is the excess of
        those that lie above the mean.
slot    A class, or an output. A *wide* node, one with more than two classes or several outputs, keeps a
        sum for each slot beside the tallies. A *narrow* node needs only the tallies.
batch   Up to eight columns that are searched at once, one in each *lane* of a vector.
bucket  The node's rows that have neighbouring keys in a column.
item    A row of the node, or a *group* of its rows: a run of buckets, or a category.
entry   An item and a key in one integer, `key << 32 | item`, so that entries sort by key.

`search` takes a node's columns a batch at a time. `cuts` tries cuts in all lanes together, which settles
most columns. The few that may still hold a better cut become entries in order, which `scan` cuts one by one.
"""
