"""A model as one SQL query. It is written in DuckDB's dialect, and SQLGlot translates it.

The query has the same steps for every learner, each a common table expression:

- `isopt_cases` numbers the table's distinct rows, encoded as `Schema.encode` does: x0, x1 and so on.
- `isopt_outputs` gives each case a regressor's `output`, or a classifier's probabilities `raw0`, `raw1`, ... and
  their calibrated forms `p0`, `p1`, ... Each learner computes these in steps of its own.
- `isopt_results` decides, and the final `SELECT` joins its results back to the table's rows.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from isopt.classifiers import C45Tree, NaiveBayes, distance_named, uses_neighbors
from isopt.core import Floats, IsoptError, unknown_choice
from isopt.data import match_levels
from isopt.deploy._parts import ModelParts, TreeBranch, tree_paths

_MOST_CLASSES = 100  # SQLite's functions take no more arguments than about this.
_RUN = 40  # Databases limit the depth of an expression, so longer sums and unions are nested in runs of this length.
_LEAST_LOG = float(np.log(1e-300))
_FLOOR = 1e-9  # the least calibrated probability, as in `CalibratedClassifier`

Steps = dict[str, str]  # the SELECT of each common table expression, by its name


def to_sql(parts: ModelParts, table: str, dialect: str) -> str:
    """The query of `Model.to_sql`."""
    try:
        import sqlglot
    except ImportError:
        raise IsoptError("SQL needs the package sqlglot: run pip install 'isopt[sql]'.") from None
    dialects = [known.value for known in sqlglot.Dialects if known.value]
    if dialect not in dialects:
        raise unknown_choice("dialect", dialect, dialects, limit=len(dialects))
    if not isinstance(table, str) or not table:
        raise IsoptError(f"The table must be given by its name, not as {type(table).__name__} {str(table)[:20]!r}.")
    if parts.calibrated is not None and len(parts.classes) > _MOST_CLASSES:
        raise IsoptError(f"SQL is limited to {_MOST_CLASSES} classes: group them, or use isopt predict.")
    return sqlglot.transpile(_query(parts, table, dialect), read="duckdb", write=dialect, pretty=True)[0]


def _query(parts: ModelParts, table: str, dialect: str) -> str:
    cells = [_encoded(parts, j) for j in range(len(parts.schema.names))]
    names = [f"x{j}" for j in range(len(cells))]
    distinct = f"SELECT DISTINCT {_named(names, cells)} FROM {_quoted(table)} AS t"
    steps = {"isopt_cases": f"SELECT ROW_NUMBER() OVER (ORDER BY {', '.join(names)}) AS id, * FROM ({distinct}) AS d"}
    if uses_neighbors(parts.learner):
        steps |= _neighbor_steps(parts)
    elif isinstance(parts.learner, C45Tree):
        steps |= _tree_steps(parts)
    elif parts.calibrated is None:
        steps["isopt_outputs"] = f"SELECT id, {_linear_scores(parts)[0]} AS output FROM isopt_cases"
    else:
        steps |= _score_steps(parts)

    results = {"prediction": "output"} if parts.calibrated is None else _decision(parts)
    inner = [f"r{k}" for k in range(len(results))]
    steps["isopt_results"] = (
        f"SELECT DISTINCT {', '.join(names)}, {_named(inner, results.values())} "
        "FROM isopt_outputs AS o JOIN isopt_cases AS c ON c.id = o.id"
    )
    same_case = _chain("AND", [f"r.x{j} IS NOT DISTINCT FROM ({cell})" for j, cell in enumerate(cells)])
    columns, rows, order = "t.*", _quoted(table), ""
    if dialect == "duckdb":  # Its joins shuffle the rows, unlike SQLite's.
        columns, order = "t.* EXCLUDE (isopt_row)", "ORDER BY t.isopt_row"
        rows = f"(SELECT *, ROW_NUMBER() OVER () AS isopt_row FROM {rows})"
    return (
        f"WITH {', '.join(f'{name} AS ({select})' for name, select in steps.items())} "
        f"SELECT {columns}, {_named(map(_quoted, results), (f'r.{name}' for name in inner))} "
        f"FROM {rows} AS t LEFT JOIN isopt_results AS r ON {same_case} {order}"
    )


def _encoded(parts: ModelParts, attribute: int) -> str:
    """A cell as a number or as its level's position. A missing value or an unseen level is NULL."""
    column = f"t.{_quoted(parts.schema.names[attribute])}"
    levels = parts.schema.levels[attribute]
    if levels is None:
        number = f"CAST({column} AS DOUBLE)"
        for marker in parts.missing_numbers:
            number = f"NULLIF({number}, {_number(marker)})"
        return number
    if not levels:
        return "CAST(NULL AS INT)"
    spellings = list(dict.fromkeys(spelling for level in levels for spelling in _spellings(level).items()))
    positions = dict(zip((text for text, _ in spellings), match_levels((v for _, v in spellings), levels), strict=True))
    cases = " ".join(f"WHEN {_literal(text)} THEN {position}" for text, position in positions.items() if position >= 0)
    return f"CASE TRIM(CAST({column} AS TEXT)) {cases} END"


def _spellings(level: Hashable) -> dict[str, Hashable]:
    """The texts that a database may make of a level, each with the value that it then holds."""
    text = str(level).strip()
    if text.lower() in ("true", "false"):
        value = text.lower() == "true"
        return (
            {str(int(value)): value}
            | {form: form for form in (text.lower(), text.title(), text.upper())}
            | {text: level}
        )
    if text.removesuffix(".0").removeprefix("-").isdecimal():
        whole = int(text.removesuffix(".0"))
        return {str(whole): whole, f"{whole}.0": whole, text: level}
    return {text: level}


def _decision(parts: ModelParts) -> dict[str, str]:
    """A classifier's new columns. The prediction is the first class of greatest utility."""
    basis = "p" if parts.decides_by_calibrated else "raw"
    utilities = [
        _chain("+", [f"{_number(weight)} * {basis}{k}" for k, weight in enumerate(weights) if weight] or ["0"])
        for weights in parts.decision_matrix.T
    ]
    labels = parts.classes.tolist()
    choices = " ".join(f"WHEN {own} THEN {_literal(label)}" for own, label in zip(utilities, labels, strict=True))
    prediction = f"CASE GREATEST({', '.join(utilities)}) {choices} END" if len(labels) > 1 else _literal(labels[0])
    return {"prediction": prediction} | {f"probability_{label}": f"p{k}" for k, label in enumerate(labels)}


def _score_steps(parts: ModelParts) -> Steps:
    """Logistic regression and naive Bayes: a score for each case and class, then the softmax and its calibration."""
    assert parts.calibrated is not None
    is_bayes = isinstance(parts.learner, NaiveBayes)
    scores = _naive_bayes_scores(parts) if is_bayes else ["0e0", *_linear_scores(parts)]
    known = pd.Index(parts.classes).get_indexer(parts.learner.classes_)
    by_class = " ".join(f"WHEN {k} THEN {score}" for k, score in zip(known, scores, strict=False))
    classes = _rows(["k", "intercept"], [(str(k), _number(own)) for k, own in enumerate(parts.calibrated.intercepts_)])
    first, second = map(_number, parts.calibrated.slopes_)
    least = _number(_LEAST_LOG)
    probability = f"{_number(_FLOOR)} + {_number(1 - _FLOOR * len(parts.classes))} * odds / total"
    columns = [f"MAX(CASE WHEN k = {k} THEN COALESCE(EXP(log_p), 0) END) AS raw{k}" for k in range(len(parts.classes))]
    columns += [f"MAX(CASE WHEN k = {k} THEN {probability} END) AS p{k}" for k in range(len(parts.classes))]
    return {
        "isopt_classes": classes,
        # A class that has no kept row has no score, and so gets its intercept alone.
        "isopt_scores": f"SELECT *, CASE k {by_class} END AS score FROM isopt_cases CROSS JOIN isopt_classes",
        "isopt_gaps": "SELECT id, k, intercept, score - MAX(score) OVER (PARTITION BY id) AS gap FROM isopt_scores",
        "isopt_clipped": f"SELECT *, CASE WHEN gap < {least} THEN {least} ELSE gap END AS log_odds FROM isopt_gaps",
        "isopt_logs": "SELECT *, log_odds - LN(SUM(EXP(log_odds)) OVER (PARTITION BY id)) AS log_p FROM isopt_clipped",
        "isopt_calibrated": (
            f"SELECT id, k, log_p, intercept + COALESCE({first} * log_p - {second} * LN(1 - log_p), 0) AS score "
            "FROM isopt_logs"
        ),
        "isopt_odds": (
            f"SELECT id, k, log_p, EXP(GREATEST(score - MAX(score) OVER (PARTITION BY id), {least})) AS odds "
            "FROM isopt_calibrated"
        ),
        "isopt_totals": "SELECT id, k, log_p, odds, SUM(odds) OVER (PARTITION BY id) AS total FROM isopt_odds",
        "isopt_outputs": f"SELECT id, {', '.join(columns)} FROM isopt_totals GROUP BY id",
    }


def _linear_scores(parts: ModelParts) -> list[str]:
    """The score of each of a linear model's lines. A missing value adds nothing."""
    model = parts.learner.linear_model_
    starts = np.cumsum(np.maximum(parts.schema.n_levels, 1))
    scores = []
    for intercept, line in zip(model.intercepts, model.coefficients, strict=True):
        terms = [_number(intercept)]
        for j, own in enumerate(np.split(line, starts)[:-1]):
            if parts.schema.levels[j] is not None:
                terms.append(_by_level(j, own))
            elif own[0]:
                terms.append(f"{_number(own[0])} * COALESCE(x{j} - {_number(model.means[j])}, 0)")
        scores.append(_chain("+", terms))
    return scores


def _naive_bayes_scores(parts: ModelParts) -> list[str]:
    """The log of each class's prior times its densities. A missing value adds nothing."""
    model = parts.learner.densities_
    n_levels = parts.schema.n_levels
    nominal = np.flatnonzero(n_levels)
    scores = []
    for k, prior in enumerate(model.log_prior):
        terms = [_number(prior)]
        for place, j in enumerate(np.flatnonzero(n_levels == 0)):
            height, precision, mean = model.log_height[k, place], model.half_precision[k, place], model.mean[k, place]
            if precision:
                terms.append(
                    f"COALESCE({_number(height)} - {_number(precision)} * POWER(x{j} - {_number(mean)}, 2), 0)"
                )
        frequencies = np.split(model.log_frequency[k], np.cumsum(n_levels[nominal]))
        terms += [_by_level(j, own) for j, own in zip(nominal.tolist(), frequencies, strict=False)]
        scores.append(_chain("+", terms))
    return scores


def _by_level(attribute: int, amounts: Floats) -> str:
    cases = " ".join(f"WHEN {level} THEN {_number(amount)}" for level, amount in enumerate(amounts) if amount)
    return f"CASE x{attribute} {cases} ELSE 0 END" if cases else "0"


def _tree_steps(parts: ModelParts) -> Steps:
    """A SELECT for each rule gives the cases that reach its leaf. A missing value goes down every branch in part."""
    reached = []
    for leaf, path in enumerate(tree_paths(parts.learner)):
        shares = [f"CASE WHEN x{step.attribute} IS NULL THEN {_number(step.share)} ELSE 1 END" for step in path]
        rule = _chain("AND", [f"COALESCE({_test(step)}, TRUE)" for step in path] or ["TRUE"])
        reached.append(
            f"SELECT id, {leaf} AS cell, {_chain('*', shares or ['1e0'])} AS part FROM isopt_cases WHERE {rule}"
        )
    while len(reached) > _RUN:
        runs = (" UNION ALL ".join(reached[start : start + _RUN]) for start in range(0, len(reached), _RUN))
        reached = [f"SELECT * FROM ({run}) AS leaves" for run in runs]
    raw = parts.by_class(parts.learner.leaf_probabilities())
    votes = [f"ROUND(SUM(part * raw{k}), 12)" for k in range(len(parts.classes))]  # Classes that tie do so exactly.
    return {"isopt_parts": " UNION ALL ".join(reached)} | _mixture_steps(parts, raw, votes)


def _test(branch: TreeBranch) -> str:
    if np.isnan(branch.threshold):
        return f"x{branch.attribute} = {branch.number}"
    return f"x{branch.attribute} {'>' if branch.number else '<='} {_number(branch.threshold)}"


def _neighbor_steps(parts: ModelParts) -> Steps:
    """Every case is compared with every kept row, and the nearest ones vote."""
    learner = parts.learner
    positions, values, targets = learner.fitted_rows()
    names = ["cell", "weight", *(f"v{j}" for j in range(values.shape[1]))]
    lines = zip(positions, learner.vote_weights_, values, strict=True)
    kept = _rows(names, [(str(row), _number(weight), *map(_number, cells)) for row, weight, cells in lines])
    # As in the learner, distances are rounded to 28 binary places of their own size, and the earlier row wins a tie.
    unit = "POWER(2e0, FLOOR(LN(GREATEST(square, 1e-200)) / LN(2e0)) - 28)"
    order = f"FLOOR(square / {unit} + 5e-1) * {unit}, cell"
    square = _squared_distance(parts)
    steps = {
        "isopt_kept": kept,
        "isopt_pairs": f"SELECT id, cell, weight, {square} AS square FROM isopt_cases CROSS JOIN isopt_kept",
        "isopt_ranks": f"SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY {order}) AS place FROM isopt_pairs",
        "isopt_parts": (
            "SELECT id, cell, place, weight / SUM(weight) OVER (PARTITION BY id) AS part "
            f"FROM isopt_ranks WHERE place <= {learner.n_neighbors}"
        ),
    }
    if parts.calibrated is None:
        cells = _rows(["cell", "target"], zip(map(str, positions), map(_number, targets), strict=True))
        return steps | {"isopt_cells": cells, "isopt_outputs": _mixture("SUM(part * target) AS output")}
    raw = np.zeros((learner.n_samples_fit_, len(parts.classes)))
    raw[positions] = targets[:, None] == parts.classes
    # Of classes that tie in the vote, the one with the nearest neighbour wins.
    votes = [f"ROUND(SUM(part * raw{k}), 12) + 1e-13 * MAX(raw{k} / place)" for k in range(len(parts.classes))]
    return steps | _mixture_steps(parts, raw, votes)


def _squared_distance(parts: ModelParts) -> str:
    """Between a case's cells x0, x1, ... and a kept row's v0, v1, ..., or a number that orders the rows alike."""
    distance = distance_named(parts.learner.distance)
    scales = parts.learner.scales_
    units = list(map(_number, np.divide(1.0, scales, out=np.zeros(len(scales)), where=scales > 1e-300)))
    if distance.by_angle:
        product, own, theirs = (
            _chain("+", [f"{a}{j} * {unit} * {b}{j} * {unit}" for j, unit in enumerate(units)])
            for a, b in ("xv", "xx", "vv")
        )
        return f"GREATEST(1 - COALESCE({product} / NULLIF(SQRT({own} * {theirs}), 0), 0), 0)"
    squares = [  # Each is NULL where either cell is missing.
        f"POWER((x{j} - v{j}) * {unit}, 2)" if levels is None else f"ABS(SIGN(x{j} - v{j}))"
        for j, (unit, levels) in enumerate(zip(units, parts.schema.levels, strict=True))
    ]
    if not distance.skips_missing:
        return _chain("+", [f"COALESCE({square}, 1e0)" for square in squares])
    total = _chain("+", [f"COALESCE({square}, 0e0)" for square in squares])
    n_known = _chain("+", [f"CASE WHEN x{j} + v{j} IS NULL THEN 0 ELSE 1 END" for j in range(len(squares))])
    return f"COALESCE({total} * ({_number(len(squares))} / NULLIF({n_known}, 0)), {len(squares)})"


def _mixture_steps(parts: ModelParts, raw: Floats, votes: list[str]) -> Steps:
    """A case's probabilities are those of its cells, which are leaves or kept rows, weighted by its parts in them."""
    assert parts.calibrated is not None
    calibrated = parts.calibrated.cell_probabilities_ if parts.is_calibrated else raw
    raw_names, names = ([f"{prefix}{k}" for k in range(len(parts.classes))] for prefix in ("raw", "p"))
    lines = [(str(cell), *map(_number, line)) for cell, line in enumerate(np.hstack([raw, calibrated]))]
    sums = [*votes, *(f"SUM(part * {name})" for name in names)]
    return {
        "isopt_cells": _rows(["cell", *raw_names, *names], lines),
        "isopt_outputs": _mixture(_named([*raw_names, *names], sums)),
    }


def _mixture(sums: str) -> str:
    return f"SELECT id, {sums} FROM isopt_parts AS s JOIN isopt_cells AS c ON c.cell = s.cell GROUP BY id"


def _rows(names: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """A SELECT of constant rows. The first names the columns, since SQLite has no other way to."""
    first, *others = lines
    rest = ", ".join(f"({', '.join(line)})" for line in others)
    return f"SELECT {_named(names, first)}" + f" UNION ALL SELECT * FROM (VALUES {rest}) AS other_rows" * bool(others)


def _chain(operator: str, terms: list[str]) -> str:
    """The terms joined by an operator, in brackets."""
    runs = [f"({f' {operator} '.join(terms[start : start + _RUN])})" for start in range(0, len(terms), _RUN)]
    return runs[0] if len(runs) == 1 else _chain(operator, runs)


def _named(names: Iterable[str], expressions: Iterable[str]) -> str:
    return ", ".join(f"{expression} AS {name}" for name, expression in zip(names, expressions, strict=True))


def _number(value: float) -> str:
    """A double with all its digits. Without an exponent, most databases would read a decimal of limited precision."""
    if np.isnan(value):
        return "CAST(NULL AS DOUBLE)"
    digits = repr(float(value))
    return digits if "e" in digits else f"{digits}e0"


def _literal(value: Any) -> str:
    if isinstance(value, bool | int | float):
        return str(value).upper()
    return "'" + str(value).replace("'", "''") + "'"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
