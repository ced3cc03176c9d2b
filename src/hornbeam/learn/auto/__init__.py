"""The most accurate model that the data's own validation can find, with no tuning.

A few kinds of *member* are tried on held-out folds: an additive model, and boosted trees of several *shapes*. Their
held-out scores say how many rounds each needs, and how much each should count in a *blend*. The members that
count are then fitted on all the rows, in smaller steps, and their trees become one ensemble on the raw columns.

    fitting                 from a table to a model; effort says how much is tried
    rows                    the rows of one fit, in the forms that members take
    selection               which members, from trials for their rounds and a blend for their weights
    members                 fitting those on all the rows
    features, statistics    columns as ordered bytes, categories included
    screening               which columns of a very large sparse table become features
    shapes, booster         boosted trees; sampling draws their rows, and descent holds their predictions
    additive                a slope for each number, and an effect for each category or pair of categories
    raw_trees, lookup_trees what those two learned, as trees on the raw columns
"""
