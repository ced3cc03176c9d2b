"""Growing ID3 and C4.5 trees, which give each category its own branch.

Words used throughout:

key      A value's rank in its column (see `data.keys`).
share    The part of a row that is in a node. C4.5 sends a row that lacks the tested value down every branch.
size     A sum of shares: rows, as the size limits count them.
cell     Some weight of one class under one key: a row of the node, or several added up.
entry    A cell and its key in one integer, so that entries sort by key.
twig     A node while the tree is still worked on. Its test is in keys.
sapling  A tree of twigs.
"""
