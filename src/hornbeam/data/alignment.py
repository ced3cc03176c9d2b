"""The check that pandas objects which are passed together have their rows in one order."""

from typing import Any

from hornbeam.data.series import is_a


def refuse_misaligned(X: Any, **beside: Any) -> None:
    """Rows are paired by position. pandas objects whose labels say otherwise were sorted or shuffled apart."""
    indexed = [(name, data.index) for name, data in {"X": X, **beside}.items() if _has_index(data)]
    for name, index in indexed[1:]:
        first_name, first = indexed[0]
        if len(index) != len(first) or index.equals(first) or index.nlevels != first.nlevels:
            continue
        if index.isin(first).all() and first.isin(index).all():
            raise ValueError(
                f"{first_name} and {name} have the same index labels in different orders. To pair their rows "
                f"by label, pass {name}.loc[{first_name}.index]. To pair them by position, pass "
                f"{name}.to_numpy()."
            )


def _has_index(data: object) -> bool:
    return is_a(data, "pandas", "DataFrame") or is_a(data, "pandas", "Series")
