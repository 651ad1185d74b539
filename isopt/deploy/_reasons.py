"""The reasons that each kind of learner has for its predictions.

Each class is made once for a model. It is then called with a chunk of rows, and gives the columns that are its own,
with the reason in words under "explanation".
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from isopt.classifiers import KNearest, LearnerKind
from isopt.core import Array, Data, Floats, Ints
from isopt.deploy._parts import KeptRows, ModelParts, table_of
from isopt.deploy._words import cell_texts, joined, number, percent, rounded, texts, tuples

_FIELDS_NAMED = 3  # of those in which a neighbour differs
_ATTRIBUTES_NAMED = 5
_IDS_NAMED = 5
_EXAMPLES = 2
_MOST_CANDIDATES = 5_000  # of the kept rows, among which examples are sought


class Chunk(NamedTuple):
    X: Data  # as the estimator takes it
    values: Floats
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
        return {
            "explanation": "Decided by " + joined(self._titles[neighbours] + measures + remarks, "; ") + ".",
            "neighbors": tuples(self._ids[neighbours]),
            "neighbor_targets": tuples(self._targets[neighbours]),
            "distances": tuples(distances),
            "votes": tuples(votes),
            "differences": tuples(differences),
        }

    def _differences(self, own: Floats, theirs: Floats) -> Array:
        """The fields that set each pair of rows furthest apart."""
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
        leaves = tree.leaves()
        self._rules = leaves["rule"].to_numpy(dtype=object)
        self._classes = pd.Index(tree.classes_ if parts.calibrated is None else parts.calibrated.classes_)
        self._probabilities = np.zeros((len(leaves), len(self._classes)))
        self._probabilities[:, self._classes.get_indexer(tree.classes_)] = tree.leaf_probabilities()
        if parts.calibrated is not None and parts.is_calibrated:
            self._counts = parts.calibrated.cell_counts_
        else:
            self._counts = self._probabilities * leaves["rows"].to_numpy()[:, None]
        self._totals = self._counts.sum(axis=1)
        self._is_weighted = getattr(tree, "is_weighted_", parts.kept is None or parts.kept.weights is not None)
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
        totals = self._totals[leaves]
        rates = np.divide(self._counts[leaves, predicted], totals, out=np.full(len(totals), np.nan), where=totals > 0)
        return {
            "explanation": remarks + sentences[case_of_row],
            "rule": self._rules[leaves],
            "leaf": leaves,
            "leaf_shares": spreads,
            "training_rows": totals,
            "training_rate": rates,
            "kept_rows": self._members[leaves],
        }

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
        self._examples = None if parts.kept is None else _Examples(parts, parts.kept)

    def __call__(self, chunk: Chunk) -> dict[str, Any]:
        terms = self._contributions(self._learner, chunk.X)
        columns = {}
        if is_classifier(self._learner):
            terms, favoured, rivals = self._against_the_rival(terms, chunk.predictions)
            columns["against"] = rivals
            subjects = texts(
                f"The model's log odds of {own} against {rival} are "
                for own, rival in zip(favoured.tolist(), rivals.tolist(), strict=True)
            )
            digits = _log_odds
        else:
            terms = terms.reshape(len(terms), -1)
            subjects = np.full(len(terms), "The sum is ", object)
            digits = _signed
        scores = terms.sum(axis=1)
        ranked = np.argsort(-np.abs(terms[:, :-1]), axis=1, kind="stable")
        named = ranked[:, :_ATTRIBUTES_NAMED]
        amounts = np.take_along_axis(terms, named, 1)
        cells = cell_texts(self._schema, named, np.take_along_axis(chunk.values, named, 1))
        names = texts(f"{name} = " for name in self._schema.names)
        pieces = names[named] + cells + " (" + texts(map(digits, amounts.ravel().tolist())).reshape(named.shape) + ")"
        pieces[amounts == 0] = ""
        rest = np.take_along_axis(terms, ranked[:, _ATTRIBUTES_NAMED:], 1).sum(axis=1)
        others = texts(f"other attributes ({digits(amount)})" if amount else "" for amount in rest.tolist())
        baselines = texts(f"baseline ({digits(amount)})." for amount in terms[:, -1].tolist())
        summands = joined(np.column_stack([pieces, others, baselines]), ", ")
        explanation = subjects + texts(map(digits, scores.tolist())) + ", from " + summands
        columns |= {"score": scores, "baseline": terms[:, -1]}
        if len(getattr(self._learner, "classes_", ())) == 1:
            explanation[:] = f"The model was fitted on rows of {self._learner.classes_[0]} alone."
        if self._examples is not None:
            columns["examples"], titles = self._examples(chunk.values)
            explanation += " Similar kept rows, as examples and not as causes: " + joined(titles, ", ") + "."
        by_attribute = {f"contribution: {name}": terms[:, j] for j, name in enumerate(self._schema.names)}
        return {"explanation": explanation, **columns, **by_attribute}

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


class _Examples:
    """The nearest kept rows under HEOM."""

    def __init__(self, parts: ModelParts, kept: KeptRows) -> None:
        rows = np.arange(0, len(kept.ids), -(-len(kept.ids) // _MOST_CANDIDATES))
        self._schema = parts.schema
        self._ids = kept.ids.to_numpy(dtype=object)[rows]
        self._titles = _titles(self._ids, kept.targets[rows], is_classifier(parts.learner))
        scales = None if parts.ranges is None else tuple(np.nan_to_num(parts.ranges[1] - parts.ranges[0]))
        self._finder = KNearest(_EXAMPLES, scales=scales, schema=self._schema)
        self._finder.fit(table_of(self._schema, kept.values[rows], None), np.zeros(len(rows), int))

    def __call__(self, values: Floats) -> tuple[Array, Array]:
        nearest = self._finder.kneighbors(table_of(self._schema, values, None), return_distance=False)
        return tuples(self._ids[nearest]), self._titles[nearest]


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
