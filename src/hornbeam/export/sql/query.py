"""The whole query: read the columns, add up the trees, apply the link, choose the label."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np

from hornbeam.export.columns import held_as, output_suffixes, plain_labels
from hornbeam.export.sql.dialects import Dialect
from hornbeam.export.sql.engines import find_dialect
from hornbeam.export.sql.inputs import CompactInputs, Inputs, literal, source_column
from hornbeam.export.sql.steps import Steps, extreme, total
from hornbeam.export.sql.trees import TreeSql
from hornbeam.export.walk import addends, following_heaviest
from hornbeam.model.ensemble import Combination, Link
from hornbeam.model.model import Model
from hornbeam.model.tree import TIE
from hornbeam.runtime.errors import InputError

_LARGEST_EXPONENT = 500.0  # Some databases raise an error where a double would become 0 or infinite.
_RANKS_A_CASE = 200


def to_sql(
    model: Model,
    table: str | Sequence[str],
    dialect: str,
    keep: str | Sequence[str],
    probabilities: bool,
    segment: bool,
    offset: str | Sequence[str] | Literal[0] | None,
) -> str:
    """One query that gives the kept columns, the prediction and the probabilities for each row of a table."""
    engine = find_dialect(dialect)
    if segment and not model.is_one_tree:
        raise InputError("{segment} needs a single tree, but this model is an ensemble.")
    offsets = _offset_columns(model, offset)
    for inputs in (Inputs, CompactInputs):
        writer = _Query(model, engine, inputs(model, engine, offsets), _listed(table), _listed(keep))
        query = writer.sql(probabilities, segment)
        size = len(query.encode())
        if size <= engine.compact_above:
            break
    if size > engine.longest_query:
        n_leaves = model.ensemble.n_leaves
        raise ValueError(
            f"The shortest query for this model has {size:,} bytes, but {engine.title} allows "
            f"{engine.longest_query:,}. It has {n_leaves:,} leaves, and about "
            f"{n_leaves * engine.longest_query // size:,} would fit: use fewer or smaller trees."
        )
    return query


def _offset_columns(model: Model, offset: str | Sequence[str] | Literal[0] | None) -> list[str]:
    """One for each score, or none."""
    if not isinstance(offset, Iterable):
        if offset:
            raise ValueError(f"offset must name a column or be 0, not {offset!r}.")
        return []
    names = _listed(offset)
    n_scores = len(model.ensemble.base)
    if len(names) not in (1, n_scores):
        raise ValueError(
            f"offset names {len(names)} columns. Name one, or one for each of {n_scores} scores."
        )
    return names * (n_scores // len(names))


class _Query:
    def __init__(
        self, model: Model, dialect: Dialect, inputs: Inputs, table: list[str], keep: list[str]
    ) -> None:
        self.model = model
        self.dialect = dialect
        self.inputs = inputs
        self.kept = {f"kept_{place}": name for place, name in enumerate(keep)}
        carried = {alias: source_column(name, dialect) for alias, name in self.kept.items()}
        if inputs.faults:
            carried["bad_cells"] = total(inputs.faults, "\n    ")
        self.steps = Steps(dialect, ".".join(map(dialect.table, table or [""])), carried, inputs.readings)
        if inputs.recodings:
            self.steps.replace(inputs.recodings)

    def sql(self, probabilities: bool, segment: bool) -> str:
        model = self.model
        ensemble = model.ensemble
        columns = [("segment", self._segment())] if segment else []
        if ensemble.is_lone_tree and not ensemble.trees[0].spreads:
            values, predictions = self._one_tree()
        else:
            is_median = ensemble.combination is Combination.MEDIAN
            values = self._median() if is_median else self._link(self._scores())
            predictions = [self._decide(output, part) for output, part in enumerate(self._by_output(values))]
        for output, suffix in enumerate(output_suffixes(model)):
            columns.append((f"prediction{suffix}", predictions[output]))
            if probabilities and model.outputs.classes:
                names = [
                    f"probability{suffix}_{label}" for label in plain_labels(model.outputs.classes[output])
                ]
                columns += zip(names, self._by_output(values)[output], strict=True)
        return self._finish(self._null_for_bad_cells(columns) if self.inputs.faults else columns)

    def _null_for_bad_cells(self, results: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """In a step of its own, since a tree may already nest as deeply as the parser allows."""
        aliases = self._step("result", [sql for _, sql in results])
        pairs = zip(results, aliases, strict=True)
        return [(name, f"CASE WHEN bad_cells = 0 THEN {alias} END") for (name, _), alias in pairs]

    def _finish(self, results: list[tuple[str, str]]) -> str:
        columns = [(name, alias) for alias, name in self.kept.items()]
        columns += [(self.dialect.result_name(name), sql) for name, sql in results]
        ((commonest, count),) = Counter(self.dialect.name_key(name) for name, _ in columns).most_common(1)
        if count > 1:
            raise ValueError(f"The query would have two columns named {commonest!r} in {self.dialect.title}.")
        return self.steps.finish([(self.dialect.column(name), sql) for name, sql in columns])

    def _segment(self) -> str:
        tree = following_heaviest(self.model.ensemble.trees[0])
        sql = TreeSql(self.model.schema, tree, self.inputs, self.dialect, self.steps)
        segment = sql.look_up(list(map(str, tree.ids.tolist())))
        self.steps.add_parts()
        return self.steps.keep("segment_id", segment)

    def _trees(self) -> Iterator[TreeSql]:
        for tree in self.model.ensemble.trees:
            yield TreeSql(self.model.schema, tree, self.inputs, self.dialect, self.steps)

    def _by_output(self, values: list[str]) -> list[list[str]]:
        return [part.tolist() for part in self.model.outputs.split(np.array(values, object))]

    def _labels(self, output: int) -> list[str]:
        labels = plain_labels(self.model.outputs.classes[output])
        held = held_as(labels, "the labels", "SQL")
        return [literal(label, held, self.dialect) for label in labels]

    def _one_tree(self) -> tuple[list[str], list[str]]:
        """The query that a person would write, with the labels in the tree itself."""
        (tree,) = self._trees()
        by_node = self.model.ensemble.trees[0].values
        predictions = values = [tree.number(column) for column in by_node.T]
        if self.model.outputs.classes:
            predictions = [
                tree.look_up(np.array(self._labels(output), object)[self.model.choose(part)].tolist())
                for output, part in enumerate(self.model.outputs.split(by_node))
            ]
        self.steps.add_parts()
        return values, predictions

    def _scores(self) -> list[str]:
        ensemble = self.model.ensemble
        terms = [[self.dialect.double(base)] if base else [] for base in ensemble.base.tolist()]
        for score, offset in zip(terms, self.inputs.offsets, strict=False):
            score.append(offset)
        if ensemble.votes and any(tree.spreads for tree in ensemble.trees):
            by_tree = self._votes()
        else:
            by_tree = self._look_up(addends(self.model, index) for index in range(len(ensemble.trees)))
        for index, added in enumerate(by_tree):
            for score, term in zip(terms[ensemble.scores_of(index)], added, strict=True):
                score.append(term)
        return self._step("score", [total(self.steps.shorten_sum(score), "\n  ") for score in terms])

    def _look_up(self, tables: Iterable[np.ndarray]) -> list[list[str]]:
        """For each tree, the row's values, given a (nodes, slots) table of its nodes'."""
        pairs = zip(self._trees(), tables, strict=True)
        found = [[tree.number(values) for values in table.T] for tree, table in pairs]
        self.steps.add_parts()
        return found

    def _votes(self) -> list[list[str]]:
        """A row that spreads casts one vote in each tree, for the best class of its blend of leaves."""
        ensemble = self.model.ensemble
        double = self.dialect.double
        slots = list(map(str, range(len(ensemble.base))))
        found = self._look_up(tree.values for tree in ensemble.trees)
        names = iter(self._step("blend", [sql for blend in found for sql in blend]))
        blends = [[next(names) for _ in slots] for _ in found]
        bars = self.steps.add(
            {f"bar_{index}": self._nearly_greatest(blend) for index, blend in enumerate(blends)}
        )
        votes = self._step(
            "vote", [_first_of_best(blend, ">=", bar, slots) for blend, bar in zip(blends, bars, strict=True)]
        )
        return [
            [f"CASE {vote} WHEN {slot} THEN {double(weight)} ELSE {double(0.0)} END" for slot in slots]
            for vote, weight in zip(votes, ensemble.weights.tolist(), strict=True)
        ]

    def _link(self, scores: list[str]) -> list[str]:
        link = self.model.ensemble.link
        dialect = self.dialect
        low = dialect.double(-_LARGEST_EXPONENT)
        high = dialect.double(_LARGEST_EXPONENT)
        if link is Link.EXP:
            return [f"EXP({score})" for score in scores]
        if link in (Link.LOGISTIC, Link.SIGMOID):
            bounded = [f"{dialect.least}({dialect.greatest}({score}, {low}), {high})" for score in scores]
            signs = ("", "-") if link is Link.LOGISTIC else ("-",)
            return self._step("p", [f"1 / (1 + EXP({sign}{score}))" for score in bounded for sign in signs])
        if link is Link.SOFTMAX:
            (top,) = self.steps.add({"top_score": extreme(dialect.greatest, scores)})
            odds = self._step(
                "odds", [f"EXP({dialect.greatest}({score} - {top}, {low}))" for score in scores]
            )
            (whole,) = self.steps.add({"all_odds": total(odds)})
            return self._step("p", [f"{part} / {whole}" for part in odds])
        return self._sorted(scores) if link is Link.SORTED else scores

    def _sorted(self, scores: list[str]) -> list[str]:
        """A row cannot sort its own columns. So each score counts those before it, and each place picks its score."""
        counts = [
            total(
                [
                    f"CASE WHEN {other} {'<=' if j < i else '<'} {own} THEN 1 ELSE 0 END"
                    for j, other in enumerate(scores)
                    if j != i
                ]
            )
            for i, own in enumerate(scores)
        ]
        names = self._step("ranked", [*counts, *scores])
        pairs = list(zip(names[: len(scores)], names[len(scores) :], strict=True))
        whens = " ".join(f"WHEN {count} THEN {score}" for count, score in pairs)
        return [f"CASE {place} {whens} END" for place in range(len(scores))]

    def _median(self) -> list[str]:
        """A row cannot sort its own columns. So each tree gives the rank of its value among all the values that
        the trees have, and the median's rank is found by bisection, a bit in each step."""
        ensemble = self.model.ensemble
        double = self.dialect.double
        ordered = np.unique(np.concatenate([tree.values[:, 0] for tree in ensemble.trees]))
        ranks = self._step(
            "tree",
            [
                sql.look_up(list(map(str, np.searchsorted(ordered, tree.values[:, 0]).tolist())))
                for sql, tree in zip(self._trees(), ensemble.trees, strict=True)
            ],
        )
        half = double(float(ensemble.weights.sum() / 2))
        found = "0"
        for bit in reversed(range(len(ordered).bit_length())):
            below = [
                f"CASE WHEN {rank} < {found} + {2**bit} THEN {double(weight)} ELSE 0 END"
                for rank, weight in zip(ranks, ensemble.weights.tolist(), strict=True)
            ]
            (found,) = self.steps.add(
                {f"rank_{bit}": f"{found} + CASE WHEN {total(below)} < {half} THEN {2**bit} ELSE 0 END"}
            )
        whens = [f"\n    WHEN {rank} THEN {double(value)}" for rank, value in enumerate(ordered.tolist())]
        cases = [
            f"CASE {found}{''.join(whens[start : start + _RANKS_A_CASE])} ELSE {double(0.0)} END"
            for start in range(0, len(whens), _RANKS_A_CASE)
        ]
        return self._step("median", [total(self.steps.shorten_sum(cases))])

    def _decide(self, output: int, values: list[str]) -> str:
        """As `Model.decide`."""
        model = self.model
        dialect = self.dialect
        if not model.outputs.classes:
            return values[0]
        if model.costs is None:
            sign = ">="
            limit = self._nearly_greatest(values)
        else:
            expected = [
                total(
                    [f"{value} * {dialect.double(cost)}" for value, cost in zip(values, costs, strict=True)]
                )
                for costs in model.costs.T.tolist()
            ]
            values = self.steps.add({f"cost_{place}": sql for place, sql in enumerate(expected)})
            sign = "<="
            limit = f"{extreme(dialect.least, values)} * {dialect.double(1 + TIE)}"
        (best,) = self.steps.add({f"best_{output}": limit})
        return _first_of_best(values, sign, best, self._labels(output))

    def _nearly_greatest(self, values: list[str]) -> str:
        return f"{extreme(self.dialect.greatest, values)} * {self.dialect.double(1 - TIE)}"

    def _step(self, stem: str, expressions: list[str]) -> list[str]:
        self.steps.add_parts()
        return self.steps.replace({f"{stem}_{place}": sql for place, sql in enumerate(expressions)})


def _first_of_best(values: list[str], sign: str, best: str, results: list[str]) -> str:
    pairs = zip(values, results, strict=True)
    return "CASE" + "".join(f"\n    WHEN {value} {sign} {best} THEN {then}" for value, then in pairs) + " END"


def _listed(names: str | Sequence[str]) -> list[str]:
    listed = [names] if isinstance(names, str) else names
    if not isinstance(listed, Sequence) or not all(isinstance(name, str) for name in listed):
        raise TypeError(f"A table or a column is named by text or a list of text, not by {names!r}.")
    return list(listed)
