"""Growing ID3 and C4.5 trees, which give each category its own branch.

`learner` is the place to start. At each node, `ordering` sorts the rows by a column, `search` scores the columns, and
`partition` divides the rows by the winner. `raising` prunes, and `to_tree` writes the result.

key       A value's rank in its column (see `data.keys`).
fraction  The part of a row that is in a node. C4.5 sends a row that lacks the tested value down every branch.
size      A sum of fractions: rows, as the size limits count them.
item      Some weight of one class under one key: a row of the node, or several added up.
entry     An item and its key in one integer, so that entries sort by key.
draft     The tree while it is grown and pruned. Its tests are in keys, and its nodes can still change.
"""
