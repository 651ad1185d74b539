"""The terms of a linear model: one for each numeric attribute, and one for each level of a nominal one."""

from typing import NamedTuple

import numpy as np

from isopt.classifiers._lanes import TILE, Vector, fill, load, look_up, multiply_add, or_else, store, tiled, where
from isopt.core import Bools, Floats, Ints, compiled
from isopt.data import Schema

_MAX_COMPARED_LEVELS = 4  # up to here, comparing with every level is quicker than looking one up

Position = int | np.int64  # compiled callers pass `np.int64(0)`, for a literal would compile the callee again


class LinearModel(NamedTuple):
    """One or more lines, each of which gives a row a score."""

    means: Floats  # per attribute
    intercepts: Floats  # at the means
    coefficients: Floats  # per original unit or level, then a 0 for missing levels


class Queries(NamedTuple):
    tiles: Floats
    n_rows: int
    has_missing: Bools  # per attribute
    n_levels: Ints
    first_term: Ints


def query_rows(values: Floats, n_levels: Ints) -> Queries:
    return Queries(tiled(values), len(values), np.isnan(values).sum(axis=0) > 0, n_levels, first_terms(n_levels))


def first_terms(n_levels: Ints) -> Ints:
    """Where each attribute's terms start, and then their number."""
    return np.concatenate([[0], np.cumsum(np.maximum(n_levels, 1))])


def term_names(schema: Schema) -> list[str]:
    names = []
    for name, levels in zip(schema.names, schema.levels, strict=True):
        names += [f"{name}={level}" for level in levels] if levels else [name]
    return names


def intercepts_at_zero(model: LinearModel, n_levels: Ints) -> Floats:
    """Each line's score when every numeric attribute is 0 and no level is set."""
    return model.intercepts - model.coefficients[:, first_terms(n_levels)[:-1]] @ model.means


def attribute_parts(model: LinearModel, values: Floats, n_levels: Ints) -> Floats:
    """What each attribute adds to each line of coefficients, as rows x lines x attributes. A missing value adds 0."""
    nominal = n_levels > 0
    missing = np.isnan(values)
    terms = first_terms(n_levels)[:-1] + np.where(nominal & ~missing, values, 0).astype(int)
    amounts = np.where(missing, 0.0, np.where(nominal, 1.0, values - model.means))
    return (model.coefficients[:, terms] * amounts).transpose(1, 0, 2)


@compiled
def scores_of(model: LinearModel, queries: Queries) -> Floats:
    """Lines x queries."""
    scores = np.empty((len(model.intercepts), len(queries.tiles) * TILE))
    for line in range(len(scores)):
        score_line(model, line, queries, np.int64(0), len(queries.tiles), scores[line])
    return scores[:, : queries.n_rows]


@compiled
def score_line(model: LinearModel, line: Position, queries: Queries, first: Position, last: int, out: Floats) -> None:
    """Fill `out` with one line's scores for the tiles of queries from `first` up to `last`."""
    tiles, _, has_missing, n_levels, first_term = queries
    coefficients = model.coefficients
    means = model.means
    for tile in range(first, last):
        score: Vector = fill(model.intercepts[line], TILE)
        for j in range(len(n_levels)):
            values = load(tiles, (tile, j, 0), TILE)
            term = np.uint64(first_term[j])
            if n_levels[j] > _MAX_COMPARED_LEVELS:
                terms = or_else(values + term, coefficients.shape[1] - 1)
                score += look_up(coefficients, (line, 0), terms)
            elif n_levels[j]:
                for level in range(np.uint64(n_levels[j])):
                    score += where(values == level, fill(coefficients[line, term + level], TILE), 0.0)
            elif has_missing[j]:
                score = multiply_add(or_else(values - means[j], 0.0), coefficients[line, term], score)
            else:
                score = multiply_add(values - means[j], coefficients[line, term], score)
        store(out, (tile - first) * TILE, score)
