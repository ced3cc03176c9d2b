"""AdaBoost and gradient boosting.

A gradient-boosted tree is fitted to each row's *residual*, the negative gradient of its loss, weighted by
its *curvature*, the second derivative. Both include the row's weight. A leaf's *step* is then Newton's: its
sum of residuals over its sum of curvatures.
"""
