"""Growing a boosted tree best-first, from histograms.

A node's *histogram* holds, for each bin of each column, the `Sums` of the node's rows up to that bin. An *open
node* is a leaf that may yet be split. It is *pending* while its histogram is filled and searched, and then waits
in a heap, by gain. Splitting the best one makes two new pending nodes.

    bins, binning, sparse_binning   the table as bins
    merging                         rows with the same bins as one
    sums                            gradients and hessians as integers
    fill                            a node's rows -> its histogram
    search                          the gain of a split
    thresholds, categories          a column's histogram -> its best split
    column_search                   the same for a run of columns, sparing those that cannot win
    open_nodes, column_choice       which nodes are searched, on which columns, and which is split next
    splitting, partition            the best split -> a node's test, and its children's rows
    phases, grower                  the loop, and how a team of threads shares it
"""
