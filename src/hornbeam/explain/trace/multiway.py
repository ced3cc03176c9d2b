"""The working of ID3 and C4.5: each column's test, as the learner's own search scores it."""

import math

import numpy as np

from hornbeam.explain.trace.nodes import Visit
from hornbeam.explain.trace.view import View, tallied, tally
from hornbeam.export.columns import values_of
from hornbeam.export.listing import Listing, display_width
from hornbeam.export.wording import brief, counted
from hornbeam.learn.multiway.grow import search_root
from hornbeam.learn.multiway.learner import MultiwayLearner
from hornbeam.learn.multiway.search import SIZE_ROUNDING
from hornbeam.learn.multiway.to_tree import move_cuts, threshold_of
from hornbeam.model.conditions import Condition, printable
from hornbeam.model.tree import Tree

_ROWS_TO_COUNT_BY_HAND = 50
_WIDEST = 48

_GAIN = "A test's gain is the node's entropy less the mean entropy of its branches, in bits."
_RATIO = "Its gain ratio is the gain over the split information, which is the entropy of the branches' sizes."
_RULES = {
    "id3": f"{_GAIN} The greatest gain wins.",
    "textbook": f"{_GAIN} {_RATIO} The greatest ratio wins.",
    "release-8": f"{_GAIN} A threshold pays a penalty of log2(cuts tried) / rows out of its gain. {_RATIO} "
    "Of the tests with at least the average gain, the greatest ratio wins.",
}


class MultiwayScorer:
    def __init__(self, learner: MultiwayLearner, weights: np.ndarray, tree: Tree, view: View) -> None:
        self._table = learner.table
        self._outputs = learner.targets.outputs
        self._tree = tree
        self._view = view
        self._problem, _, self._keys_of = learner.problem_for(weights, None)
        self.rule = _RULES[learner.variant]
        if tree.nodes["saw_missing"].any() and self._problem.rules.by_ratio:
            self.rule += (
                " Rows that lack a column's value add nothing to its gain, and count as one more branch."
            )

    def impurity(self, node: int) -> str:
        return f"Entropy {self._view.figure(self._tree.nodes['impurity'][node])}."

    def weigh(self, visit: Visit) -> tuple[list[str | Listing], str]:
        rules = self._problem.rules
        view = self._view
        node = self._tree.nodes[visit.node]
        if not node["n_children"] and visit.shares.sum() < 2 * rules.min_leaf_size - SIZE_ROUNDING:
            return [], f"it has too few rows for two branches of min_samples_leaf={rules.min_leaf_size:g}"
        found, average, best = search_root(self._problem, visit.rows.astype(np.uint32), visit.shares)
        if not (varied := np.flatnonzero(found["varies"])).size:
            return [], "no column tells its rows apart"
        winner = int(node["column"]) if node["n_children"] else -1
        shown = self._best_few(found, winner)
        penalised = bool(found["penalty"][shown].any())
        tallies = self._tallies(visit, found, shown)
        rows = Listing(
            {"test": self._name(position, found[position]), **counts}
            | self._scores(node, found, position, winner, penalised)
            for position, counts in zip(shown, tallies, strict=True)
        )
        parts: list[str | Listing] = [rows]
        if len(shown) < len(varied):
            parts.append(f"Not shown: {counted(len(varied) - len(shown), 'weaker column')}.")
        if rules.release_8 and not math.isnan(average):
            parts.append(f"Average gain {view.figure(average, 1)}.")
        return parts, self._why_leaf(found, best)

    def _best_few(self, found: np.ndarray, winner: int) -> list[int]:
        """The columns to show. Their cuts are moved to where the tree would have them."""
        ranking = np.lexsort((-found["score"], ~found["eligible"], ~found["admitted"], ~found["possible"]))
        shown = sorted(
            {*ranking[found["varies"][ranking]][: self._view.max_candidates].tolist(), winner} - {-1}
        )
        columns = np.full(len(found), -1)
        columns[shown] = np.where(found["possible"][shown], shown, -1)
        move_cuts(self._problem, columns, found, self._keys_of)
        return shown

    def _tallies(self, visit: Visit, found: np.ndarray, shown: list[int]) -> list[dict[str, str]]:
        """A cell for each test, if the rows are few enough to count and all the cells are short."""
        if len(visit.rows) <= _ROWS_TO_COUNT_BY_HAND and (heading := tallied(self._outputs)):
            tallies = [self._tally(visit, position, found[position]) for position in shown]
            if max(map(display_width, tallies)) <= _WIDEST:
                return [{f"branches ({heading})": branches} for branches in tallies]
        return [{} for _ in shown]

    def _scores(
        self, node: np.void, found: np.ndarray, position: int, winner: int, penalised: bool
    ) -> dict[str, object]:
        test = found[position]
        figure = self._view.figure
        rules = self._problem.rules
        gain = test["gain"] if test["possible"] else math.nan
        information, score = (
            test[name] if test["admitted"] else math.nan for name in ("split_information", "score")
        )
        row: dict[str, object] = {}
        if not rules.by_ratio:
            row["entropy after"] = figure(node["impurity"] - gain, 1)
        if penalised:
            row |= {
                "raw gain": figure(gain + test["penalty"], 1),
                "penalty": figure(test["penalty"] or math.nan),
            }
        row["gain"] = figure(gain, 1)
        if rules.by_ratio:
            row |= {"split information": figure(information), "gain ratio": figure(score, 1)}
        if position == winner:
            note = "<- chosen"
        elif not test["possible"]:
            note = "branches too small"
        elif not test["admitted"]:
            note = "no gain"
        elif not test["eligible"]:
            note = "gain below average"
        else:
            tied = winner >= 0 and abs(score - found["score"][winner]) <= rules.tie
            note = "tie: the earlier column wins" if tied else ""
        return row | {"note": note}

    def _name(self, position: int, test: np.void) -> str:
        column = self._table.schema.columns[position]
        if self._table.schema.categorical[position] or not test["possible"]:
            return printable(column.name)
        threshold = threshold_of(self._problem, position, test["cut"], test["next_key"])
        return brief(Condition(column, up_to=threshold, missing=bool(test["missing_left"]), saw_missing=True))

    def _tally(self, visit: Visit, position: int, test: np.void) -> str:
        """Each branch's weight by class, from which a reader can work out the scores."""
        problem = self._problem
        values = values_of(self._table, position, visit.rows)
        column = self._table.schema.columns[position]
        missing = np.isnan(values)
        if self._table.schema.categorical[position]:
            codes = np.unique(values[~missing])
            branches = [(printable(column.decode(code)), values == code) for code in codes]
        elif test["possible"]:
            threshold = threshold_of(problem, position, test["cut"], test["next_key"])
            branches = [("<=", values <= threshold), (">", values > threshold)]
        else:
            return ""
        y = problem.y[visit.rows]
        weights = problem.weights[visit.rows] * visit.shares
        return ", ".join(
            f"{name} {tally(np.bincount(y[inside], weights[inside], problem.n_classes))}"
            for name, inside in [*branches, ("missing", missing)]
            if inside.any()
        )

    def _why_leaf(self, found: np.ndarray, best: int) -> str:
        rules = self._problem.rules
        if best >= 0:
            return "it was split, but collapsed, since that did not lower the mistakes on the training rows"
        if not found["possible"].any():
            return "no test leaves two branches that are large enough"
        if rules.min_score and found["eligible"].any():
            score = "gain ratio" if rules.by_ratio else "gain"
            return f"the best {score} is below min_gain={rules.min_score:g}"
        return "no test gains enough"
