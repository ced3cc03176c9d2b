"""pandas objects that were shuffled apart."""

import pandas as pd
import pytest
from kinds import every_kind, exact

import hornbeam as hb

X = pd.DataFrame({"a": range(20)})
y = (X.a > 9).astype(int)
BACKWARDS = y[::-1]


@every_kind
def test_the_same_labels_in_another_order_are_refused(name):
    with pytest.raises(ValueError, match=r"same index labels.*y\.loc\[X\.index\].*y\.to_numpy\(\)"):
        exact(name).fit(X, BACKWARDS)
    with pytest.raises(ValueError, match=r"sample_weight\.loc"):
        exact(name).fit(X, y, BACKWARDS + 1)
    model = exact(name).fit(X, BACKWARDS.loc[X.index])
    with pytest.raises(ValueError, match="same index labels"):
        model.score(X, BACKWARDS)


def test_groups_are_checked_too():
    with pytest.raises(ValueError, match=r"groups\.loc"):
        hb.CARTClassifier().fit(X, y, groups=(X.a % 10)[::-1])


@pytest.mark.parametrize(
    "index",
    [range(100, 120), list("abcdefghijklmnopqrst"), pd.MultiIndex.from_product([range(10), ["a", "b"]])],
)
def test_other_labels_are_paired_by_position(index):
    assert hb.DecisionTreeClassifier().fit(X, y.set_axis(index)).score(X, y) == 1


@pytest.mark.parametrize(
    "estimator", [hb.GradientBoostingClassifier(), hb.CARTClassifier(pruning="reduced-error")]
)
def test_validation_rows_are_called_by_their_own_names(estimator):
    with pytest.raises(ValueError, match=r"y_val\.loc\[X_val\.index\]"):
        estimator.fit(X, y, X_val=X, y_val=BACKWARDS)
