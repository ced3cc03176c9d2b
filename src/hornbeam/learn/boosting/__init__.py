"""Gradient boosting.

It keeps one or more raw *scores* for each row, and each *round* adds a tree to every score. The
tree is fitted to the first and second derivatives of each row's loss, its *gradient* and *hessian*, both times
the row's weight. A leaf's *step* is Newton's: minus its sum of gradients, over its sum of hessians.

    fitting       from a table to a model
    rounds        the loop over rounds; validation and metrics decide when it stops
    booster       one round: derivatives from a loss, a tree from a grower, and new scores
    losses        what is minimised
    growers       histogram on binned columns, or exact_grower; limits reads their settings
    leaf_sums     and leaf_quantiles: figures of each leaf's rows, for its weight and some losses' steps
    draft         a grown tree, until the loss has set its steps
"""
