"""The reasons that each kind of learner has for its predictions.

Each class is made once for a model. It is then called with a chunk of rows, and gives the columns that are its own,
with the whole account in words under "explanation", and what speaks for the prediction in the columns of reasons.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from isopt.classifiers import KNearest, LearnerKind, NaiveBayes
from isopt.core import Array, Data, Floats, Ints
from isopt.data import Schema
from isopt.deploy._parts import KeptRows, ModelParts, TreeBranch, table_of, tree_paths
from isopt.deploy._words import cell_texts, joined, number, percent, rounded, texts, tuples

REASON_COLUMNS = [f"reason_{rank}" for rank in range(1, 5)]

_FIELDS_NAMED = 3  # of those in which a neighbour differs
_ATTRIBUTES_NAMED = 5
_IDS_NAMED = 5
_EXAMPLES = 2
_MOST_CANDIDATES = 5_000  # of the kept rows, among which examples are sought


class Chunk(NamedTuple):
    """Some of the rows to explain."""

    X: Data  # as the estimator takes it
    values: Floats  # as `Schema.encode` gives them
    predictions: Array


class Votes:
    """Nearest neighbours: the rows that voted, and how each differs from the new row."""

    def __init__(self, parts: ModelParts, kind: LearnerKind) -> None:
        self._learner = parts.learner
        self._schema = parts.schema
        self._positions, self._values, self._targets = self._learner.fitted_rows()
        self._ids = self._positions if parts.kept is None else parts.kept.ids.to_numpy(dtype=object)[self._positions]
        self._titles = _titles(self._ids, self._targets, is_classifier(self._learner))
        self._is_weighted = parts.kept is None or parts.kept.weights is not None
        scales = self._learner.scales_
        self._units = np.divide(1.0, scales, out=np.zeros(len(scales)), where=scales > 1e-300)

    def __call__(self, chunk: Chunk) -> dict[str, Any]:
        distances, positions = self._learner.kneighbors(chunk.X)
        neighbours = np.searchsorted(self._positions, positions)
        votes = np.full(positions.shape, 1 / positions.shape[1])
        if self._is_weighted:
            lines = np.repeat(np.arange(len(positions)), positions.shape[1])
            votes = self._learner.vote_shares(chunk.X)[lines, positions.ravel()].reshape(positions.shape)
        differences = np.column_stack([self._differences(chunk.values, self._values[rows]) for rows in neighbours.T])
        measures = texts(f" at distance {distance:.3g}" for distance in distances.ravel().tolist())
        measures = measures.reshape(distances.shape)
        is_uneven = np.ptp(votes, axis=1) > 0
        shares = texts(f" with {percent(vote)} of the vote" for vote in votes[is_uneven].ravel().tolist())
        measures[is_uneven] += shares.reshape(-1, votes.shape[1])
        remarks = np.where(differences == "", ", equal in every field", ", with " + differences)
        supports = np.ones(neighbours.shape)
        if is_classifier(self._learner):
            supports = (self._targets[neighbours] == chunk.predictions[:, None]).astype(float)
        return {
            "explanation": "Decided by " + joined(self._titles[neighbours] + measures + remarks, "; ") + ".",
            **_reason_columns(
                supports, lambda ranked: "like " + np.take_along_axis(self._titles[neighbours], ranked, 1)
            ),
            "neighbors": tuples(self._ids[neighbours]),
            "neighbor_targets": tuples(self._targets[neighbours]),
            "distances": tuples(distances),
            "votes": tuples(votes),
            "differences": tuples(differences),
        }

    def _differences(self, own: Floats, theirs: Floats) -> Array:
        """In words, the attributes in which each pair of rows differs most."""
        gaps = np.where(self._schema.n_levels > 0, own != theirs, np.abs(own - theirs) * self._units)
        gaps[np.isnan(own) | np.isnan(theirs)] = 1.0
        gaps[(gaps == 0) & (own != theirs)] = np.finfo(float).tiny  # The distance ignores these, yet they differ.
        widest = np.argsort(-gaps, axis=1, kind="stable")[:, :_FIELDS_NAMED]
        their_texts = cell_texts(self._schema, widest, np.take_along_axis(theirs, widest, 1))
        own_texts = cell_texts(self._schema, widest, np.take_along_axis(own, widest, 1))
        names = texts(f"{name} " for name in self._schema.names)
        pieces = names[widest] + their_texts + " (here " + own_texts + ")"
        pieces[np.take_along_axis(gaps, widest, 1) == 0] = ""
        ends = texts(f" and {count} more" if count else "" for count in range(own.shape[1] + 1))
        return joined(pieces, ", ") + ends[np.maximum(np.count_nonzero(gaps, axis=1) - _FIELDS_NAMED, 0)]


class Rule:
    """A tree: the leaf's rule, how often it holds in the training rows, and the kept rows that it came from."""

    def __init__(self, parts: ModelParts, kind: LearnerKind) -> None:
        tree = self._tree = parts.learner
        self._rules = tree.leaves()["rule"].to_numpy(dtype=object)
        self._classes = pd.Index(parts.classes)
        self._probabilities = parts.by_class(tree.leaf_probabilities())
        self._counts = parts.leaf_counts
        self._paths = tree_paths(tree)
        self._node_counts: dict[int, Floats] = {}
        for path, counts in zip(self._paths, self._counts, strict=True):
            for branch in path:
                self._node_counts[branch.node] = self._node_counts.get(branch.node, 0) + counts
        self._totals = self._counts.sum(axis=1)
        self._is_weighted = tree.is_weighted_
        self._members = texts(() for _ in self._rules) if parts.kept is None else _members(parts, parts.kept)

    def __call__(self, chunk: Chunk) -> dict[str, Any]:
        shares = self._tree.leaf_shares(chunk.X)
        predicted = self._classes.get_indexer(chunk.predictions)
        leaves = shares.indices[shares.indptr[:-1]]
        divided = np.flatnonzero(np.diff(shares.indptr) > 1)
        remarks = np.full(len(leaves), "", object)
        spreads = texts(((leaf, 1.0),) for leaf in leaves.tolist())
        for row in divided.tolist():
            stretch = slice(shares.indptr[row], shares.indptr[row + 1])
            reached = shares.indices[stretch]
            parts = shares.data[stretch]
            order = np.argsort(-parts * self._probabilities[reached, predicted[row]], kind="stable")
            leaves[row] = reached[order[0]]
            spreads[row] = tuple(zip(reached[order].tolist(), parts[order].tolist(), strict=True))
            remarks[row] = (
                f"A missing or unseen value divides the row among {len(order)} leaves, and of these the following, "
                f"with {percent(parts[order[0]])} of it, speaks most for the prediction. "
            )
        cases, case_of_row = np.unique(leaves * len(self._classes) + predicted, return_inverse=True)
        sentences = texts(self._sentence(*divmod(case, len(self._classes))) for case in cases.tolist())
        gains, conditions = zip(
            *(self._gains(*divmod(case, len(self._classes))) for case in cases.tolist()), strict=True
        )
        support = np.where(np.isnan(chunk.values), 0.0, np.array(gains)[case_of_row])  # A missing value met no test.
        reasons = _reason_columns(support, lambda ranked: np.array(conditions)[case_of_row[:, None], ranked])
        totals = self._totals[leaves]
        rates = np.divide(self._counts[leaves, predicted], totals, out=np.full(len(totals), np.nan), where=totals > 0)
        return {
            "explanation": remarks + sentences[case_of_row],
            **reasons,
            "rule": self._rules[leaves],
            "leaf": leaves,
            "leaf_shares": spreads,
            "training_rows": totals,
            "training_rate": rates,
            "kept_rows": self._members[leaves],
        }

    def _gains(self, leaf: int, predicted: int) -> tuple[Floats, Array]:
        """How far each attribute's tests on the way to a leaf raise the predicted class's rate, and their words."""
        schema = self._tree.schema_
        gains = np.zeros(len(schema.names))
        tests: dict[int, list[TreeBranch]] = {}
        rate = self._counts[:, predicted].sum() / self._totals.sum()
        for branch in self._paths[leaf]:
            counts = self._node_counts[branch.node]
            before, rate = rate, counts[predicted] / counts.sum() if counts.any() else rate
            gains[branch.attribute] += rate - before
            tests.setdefault(branch.attribute, []).append(branch)
        return gains, texts(_condition(schema, tests[j]) if j in tests else "" for j in range(len(gains)))

    def _sentence(self, leaf: int, predicted: int) -> str:
        total = self._totals[leaf]
        rate = "No training row falls under it."
        if total > 0:
            share = percent(self._counts[leaf, predicted] / total)
            rate = f"Of the {rounded(total)} training rows under it, {share} are {self._classes[predicted]}."
            if self._is_weighted:
                label = self._classes[predicted]
                rate = f"The training rows under it have a weight of {rounded(total)}, of which {share} is {label}."
        ids = self._members[leaf]
        more = f" and {len(ids) - _IDS_NAMED:,} more" if len(ids) > _IDS_NAMED else ""
        members = f" Kept rows under it: {', '.join(map(str, ids[:_IDS_NAMED]))}{more}." if ids else ""
        return f"Rule: {self._rules[leaf]}. {rate}{members}"


class Contributions:
    """A model that adds up its attributes: what each adds to the score, and kept rows that look alike."""

    def __init__(self, parts: ModelParts, kind: LearnerKind) -> None:
        self._learner = parts.learner
        self._schema = parts.schema
        self._contributions: Any = kind.contributions
        self._means = parts.mean_contributions
        self._origin = _origin_of_contributions(parts)
        self._examples = None if parts.kept is None else _Examples(parts, parts.kept)
        self._digits = _log_odds if is_classifier(self._learner) else _signed

    def __call__(self, chunk: Chunk) -> dict[str, Any]:
        terms = self._contributions(self._learner, chunk.X)
        if self._means is not None:  # What the attributes add at the table's mean moves into the baseline.
            terms = terms - np.column_stack([self._means, -self._means.sum(axis=1)])
        columns = {}
        if is_classifier(self._learner):
            terms, favoured, columns["against"] = self._against_the_rival(terms, chunk.predictions)
            support = terms[:, :-1] * (favoured == chunk.predictions)[:, None]
            subjects = texts(
                f"The model's log odds of {own} against {rival} are "
                for own, rival in zip(favoured.tolist(), columns["against"].tolist(), strict=True)
            )
        else:
            terms = terms.reshape(len(terms), -1)
            support = terms[:, :-1] * np.sign(terms[:, :-1].sum(axis=1, keepdims=True))
            subjects = np.full(len(terms), "The sum is ", object)
        scores = terms.sum(axis=1)
        explanation = subjects + texts(map(self._digits, scores.tolist())) + ", from "
        explanation += self._summands(terms, support, chunk.values) + "." + self._origin
        columns |= {"score": scores, "baseline": terms[:, -1]}
        if len(getattr(self._learner, "classes_", ())) == 1:
            explanation[:] = f"The model was fitted on rows of {self._learner.classes_[0]} alone."
        if self._examples is not None:
            columns["examples"], sentences = self._examples(chunk)
            explanation += sentences
        reasons = _reason_columns(support, lambda ranked: self._cells(chunk.values, ranked))
        by_attribute = {f"contribution: {name}": terms[:, j] for j, name in enumerate(self._schema.names)}
        return {"explanation": explanation, **reasons, **columns, **by_attribute}

    def _summands(self, terms: Floats, support: Floats, values: Floats) -> Array:
        """The largest terms in words. Those for the prediction come first, or else the baseline does."""
        has_support = support.max(axis=1) > 0
        sizes = np.abs(terms[:, :-1])
        sizes[has_support, support[has_support].argmax(axis=1)] = np.inf
        ranked = np.argsort(-sizes, axis=1, kind="stable")
        named = ranked[:, :_ATTRIBUTES_NAMED]
        named = np.take_along_axis(named, np.argsort(np.take_along_axis(support, named, 1) <= 0, 1, kind="stable"), 1)
        amounts = np.take_along_axis(terms, named, 1)
        digits = texts(map(self._digits, amounts.ravel().tolist())).reshape(named.shape)
        pieces = self._cells(values, named) + " (" + digits + ")"
        pieces[amounts == 0] = ""
        rest = np.take_along_axis(terms, ranked[:, _ATTRIBUTES_NAMED:], 1).sum(axis=1)
        others = texts(f"other attributes ({self._digits(amount)})" if amount else "" for amount in rest.tolist())
        baselines = texts(f"baseline ({self._digits(amount)})" for amount in terms[:, -1].tolist())
        first, last = np.where(has_support, "", baselines), np.where(has_support, baselines, "")
        return joined(np.column_stack([first, pieces, others, last]), ", ")

    def _cells(self, values: Floats, attributes: Ints) -> Array:
        """Each row's cells of these attributes, as "name = value"."""
        names = texts(f"{name} = " for name in self._schema.names)
        return names[attributes] + cell_texts(self._schema, attributes, np.take_along_axis(values, attributes, 1))

    def _against_the_rival(self, terms: Floats, predictions: Array) -> tuple[Floats, Array, Array]:
        """The terms of the log odds of the predicted class against the likeliest other one, and both classes."""
        classes = self._learner.classes_
        lines = np.arange(len(terms))
        own: Ints = pd.Index(classes).get_indexer(predictions)
        scores = terms.sum(axis=2)
        own = np.where(own < 0, scores.argmax(axis=1), own)  # costs may choose a class with no kept row
        scores[lines, own] = -np.inf
        rivals = scores.argmax(axis=1)
        return terms[lines, own] - terms[lines, rivals], classes[own], classes[rivals]


def _origin_of_contributions(parts: ModelParts) -> str:
    if parts.kept is None:
        return ""
    if parts.mean_contributions is not None:
        return " Contributions are measured from the training table's mean."
    origin = "even odds among the kept rows" if isinstance(parts.learner, NaiveBayes) else "the kept rows' mean"
    return f" Contributions are measured from {origin}, since this older model file holds no other mean."


class _Examples:
    """The nearest kept rows under HEOM. A classifier's are of the predicted class."""

    def __init__(self, parts: ModelParts, kept: KeptRows) -> None:
        self._schema = parts.schema
        self._ids = kept.ids.to_numpy(dtype=object)
        self._by_class = is_classifier(parts.learner)
        self._titles = _titles(self._ids, kept.targets, self._by_class)
        scales = None if parts.ranges is None else tuple(np.nan_to_num(parts.ranges[1] - parts.ranges[0]))
        self._finders = {}
        for group, members in self._grouped(kept.targets).items():
            rows = members[:: -(-len(members) // _MOST_CANDIDATES)]
            finder = KNearest(_EXAMPLES, scales=scales, schema=self._schema)
            self._finders[group] = (
                rows,
                finder.fit(table_of(self._schema, kept.values[rows], None), np.zeros(len(rows))),
            )

    def __call__(self, chunk: Chunk) -> tuple[Array, Array]:
        """Each row's examples by their identifiers, and in a sentence."""
        ids = texts(() for _ in chunk.values)
        sentences = np.full(len(ids), "", object)
        for group, queries in self._grouped(chunk.predictions).items():
            if group in self._finders:
                rows, finder = self._finders[group]
                table = table_of(self._schema, chunk.values[queries], None)
                nearest = rows[finder.kneighbors(table, return_distance=False)]
                ids[queries] = tuples(self._ids[nearest])
                titles = joined(self._titles[nearest], ", ")
                sentences[queries] = " Similar kept rows, as examples and not as causes: " + titles + "."
        return ids, sentences

    def _grouped(self, targets: Array) -> dict[Any, Ints]:
        """The positions of each class. Numbers are all in one group."""
        return pd.Series(targets).groupby(targets if self._by_class else np.zeros(len(targets))).indices


def _reason_columns(support: Floats, words_of: Callable[[Ints], Array]) -> dict[str, Array]:
    """Each row's candidates whose support is above 0, strongest first. `words_of` words them, given their positions."""
    ranked = np.argsort(-support, axis=1, kind="stable")[:, : len(REASON_COLUMNS)]
    reasons = np.full((len(support), len(REASON_COLUMNS)), "", object)
    reasons[:, : ranked.shape[1]] = np.where(np.take_along_axis(support, ranked, 1) > 0, words_of(ranked), "")
    return dict(zip(REASON_COLUMNS, reasons.T, strict=True))


def _condition(schema: Schema, tests: list[TreeBranch]) -> str:
    """What a path's tests of one attribute amount to. A later test is the tighter one."""
    name, levels = schema.names[tests[0].attribute], schema.levels[tests[0].attribute]
    if levels is not None:
        return f"{name} = {levels[tests[-1].number]}"
    bounds = {test.number: number(test.threshold) for test in tests}
    if len(bounds) == 2:
        return f"{bounds[1]} < {name} <= {bounds[0]}"
    return f"{name} <= {bounds[0]}" if 0 in bounds else f"{name} > {bounds[1]}"


def _log_odds(amount: float) -> str:
    return f"{amount:+.2f}"


def _signed(amount: float) -> str:
    return rounded(amount, "+")


def _titles(ids: Array, targets: Array, are_classes: bool) -> Array:
    shown = targets.tolist() if are_classes else map(number, targets.tolist())
    return texts(f"row {own} ({target})" for own, target in zip(ids.tolist(), shown, strict=True))


def _members(parts: ModelParts, kept: KeptRows) -> Array:
    """For each leaf, the identifiers of the kept rows that reach it, wholly or in part."""
    by_leaf = parts.learner.leaf_shares(table_of(parts.schema, kept.values, parts.names)).tocsc()
    ids = kept.ids.to_numpy(dtype=object)
    return texts(tuple(own.tolist()) for own in np.split(ids[by_leaf.indices], by_leaf.indptr[1:-1]))
