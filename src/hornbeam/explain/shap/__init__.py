"""Exact SHAP values and interactions. An unknown column sends a row down all branches, by training weight.

On the way to a leaf, a column's tests let through `cover`, their part of the training weight, while the column is
unknown. Once it is known they let through `share` of the row: 1 or 0, unless the row spreads. If each column is
known with chance t, it lets through

    passed(t) = cover + t * (share - cover),

and the leaf is reached with the product of these, `reach(t)`. With `slope(t) = (share - cover) / passed(t)`, a
leaf of value v gives

    to column i           the integral over 0 < t < 1 of  v * reach(t) * slope_i(t)
    to the pair i and j   half the integral of            v * reach(t) * slope_i(t) * slope_j(t).

The integrands are polynomials of a degree below the number of columns on the way, so half as many Gauss-Legendre
points give them exactly. A branch changes only its own column's slope, and does so for every leaf below it. So
it is enough to sum `v * reach(t)` up the tree, and credit each branch with that sum times its change of slope.
"""
