"""Growing binary trees with exact splits.

`learner` turns settings into a `Problem`. `parallel` shares a tree among threads, and `growth` takes one open
node after another: `summary` describes it, `search` finds its best split, `split` writes that down and
`partition` moves its rows to the children.

`search` takes the columns a batch at a time. `batch_search` tries cuts in all of a batch's columns together,
which settles most of them. The few that may still hold a better cut (`bucket_bounds`) are put in order, and
`scan` tries their cuts one by one. A large node hands its buckets down to its larger child (`subtraction`).

Words used throughout:

key       A value's rank in its column (see `data.keys`).
cut       A key. Rows with that key or a lower one go left.
cost      A node's weight times its impurity. A split's *gain* is the cost that it removes.
residual  Weight * (target - the node's mean), summed over some rows. Over the whole node it is zero.
stats     Four sums over some rows: their count, weight and residual, and the residual's positive part.
slot      A class, or an output. A node with more than two classes or several outputs keeps a sum for each
          slot beside the stats. Any other node has no slots, and needs only the stats.
side      0 for the left child, and 1 for the right.
batch     Up to eight columns that are searched at once, one in each *lane* of a vector.
octet     A vector of eight numbers, one for each lane. An integer such as `batch.filled` is a set of lanes, a
          bit for each. `workspace` says what each field and array holds.
bucket    The node's rows that have neighbouring keys in a column. A lane is *coarse* if its buckets hold several
          keys each, and such a bucket is *promising* if a cut inside it might beat the best gain.
plain     The common case, compiled apart: the loss is squared and any cut is allowed.
item      A row of the node, or a *group* of its rows: a run of buckets, or a category.
entry     An item and a key in one integer, so that entries sort by key (see `learn.sorting`).
"""
