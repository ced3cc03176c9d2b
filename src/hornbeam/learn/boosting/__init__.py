"""AdaBoost, in `adaptive`, and gradient boosting.

Gradient boosting keeps one or more raw *scores* for each row, and each *round* adds a tree to every score. The
tree is fitted to the first and second derivatives of each row's loss, its *gradient* and *hessian*, both times
the row's weight. A leaf's *step* is Newton's: minus its sum of gradients, over its sum of hessians.

    fitting       the loop over rounds, with early stopping
    booster       one round: derivatives from a loss, a tree from a grower, and new scores
    losses        what is minimised
    histogram     the usual grower, on binned columns; exact_grower is the one for max_bins=None
    draft         a grown tree, until the loss has set its steps
"""
