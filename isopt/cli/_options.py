"""The options that commands share. Each dataclass is one panel of `--help`, and each field one option."""

import csv
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from isopt.core import IsoptError


def _panel(title: str | None) -> Callable[..., Any]:
    def option(metavar: str | None, text: str, *flags: str) -> Any:
        return typer.Option(*flags, metavar=metavar or " ", help=text, rich_help_panel=title)

    return option


own = _panel(None)  # a command's own option
_reading = _panel("Reading the table")
_goal = _panel("What to select for")
_method = _panel("Method")
_running = _panel("Running")

Json = Annotated[bool, own(None, "Print one JSON object instead of text.", "--json")]
Test = Annotated[Path | None, own("FILE", "Held-out rows to score on. They take no part in the selection.")]
Output = Annotated[Path | None, own("FILE", "Write the kept rows, with all their columns.", "--output", "-o")]
Report = Annotated[Path | None, own("FILE", "Write an HTML page that explains the result.")]
ErrorsBy = Annotated[list[str] | None, own("COLS", "Show errors in --report for each group of these columns.")]
Checkpoint = Annotated[Path | None, own("FILE", "Save finished work here, so that the same command resumes.")]
Model = Annotated[Path | None, own("FILE", "Save the kept rows' model as JSON, for isopt predict.")]
RowValues = Annotated[
    bool, own(None, "Add row_value to --output: what a kept row is worth, or another would add.", "--row-values")
]
AllRows = Annotated[bool, own(None, "Write every row to --output, with a column that marks the kept.", "--all-rows")]
TableFile = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, TSV, UCI, Excel, Parquet, ARFF or KEEL table.")]
Seed = Annotated[int, _running("N", "The same seed gives the same result.")]
Weights = Annotated[str | None, _reading("COL", "A column that says how much each row counts.")]
MinPerClass = Annotated[int | None, _method("N", "The fewest rows to keep of each class.")]
Formulation = Annotated[Path | None, _method("FILE", "A Python file that defines master, price_out or both.")]


@dataclass(frozen=True)
class Spelling:
    """The options that describe a file's format."""

    header: Annotated[
        bool | None, _reading(None, "Whether the first line names the columns.", "--header/--no-header")
    ] = None
    missing: Annotated[list[str] | None, _reading("TEXT", "Another spelling of a missing value. Repeatable.")] = None
    encoding: Annotated[str | None, _reading("NAME", "Of a text file that is not UTF-8, such as cp1252.")] = None
    separator: Annotated[str | None, _reading("CHAR", "A character, 'tab' or 'space'.")] = None
    decimal: Annotated[str | None, _reading("MARK", "The decimal mark: '.' or ','.")] = None
    sheet: Annotated[str | None, _reading("NAME", "A workbook's sheet, by name or 0-based position.")] = None


@dataclass(frozen=True)
class _Roles:
    file: TableFile
    target: Annotated[
        str | None, _reading("COL", "What to predict: a name or a 0-based position. By default the last column.")
    ] = None
    nominal: Annotated[list[str] | None, _reading("COLS", "Columns to read as levels, as a,b,c or 'all'.")] = None
    ignore: Annotated[list[str] | None, _reading("COLS", "Columns not to learn from.")] = None
    keep: Annotated[list[str] | None, _reading("COLS", "Columns to learn from that look like IDs or dates.")] = None
    id: Annotated[str | None, _reading("COL", "The column that names the rows, if it is not found unasked.")] = None
    groups: Annotated[str | None, _reading("COL", "A column of groups, such as patients, that no split separates.")] = (
        None
    )


@dataclass(frozen=True)
class Reading(Spelling, _Roles):
    """A training table: its file, what its columns are for, and how it is spelt."""


@dataclass(frozen=True)
class GoalOptions:
    classifier: Annotated[
        str,
        _goal(
            "NAME",
            "naive-bayes, logistic, tree or knn; for a numeric target, linear or knn-regressor.",
            "--classifier",
            "--regressor",
        ),
    ] = "naive-bayes"
    param: Annotated[
        list[str] | None, _goal("NAME=VALUE", "A parameter of that learner, such as min-leaf=20 or k=5. Repeatable.")
    ] = None
    metric: Annotated[
        str,
        _goal(
            "NAME",
            "Any scikit-learn scorer, such as roc_auc or neg_log_loss. Name the positive class after a colon, as in "
            "f1:fraud. For numbers: rmse (default), mae, r2.",
        ),
    ] = "accuracy"
    costs: Annotated[
        str | None,
        _goal(
            "COSTS", "Of errors: bad=5 if missing a 'bad' costs 5, or true by predicted class as '0,5;1,0' or a file."
        ),
    ] = None
    weights: Weights = None
    time_order: Annotated[
        str | None, _reading("COL", "A column of dates or numbers: rows are then judged by earlier rows alone.")
    ] = None
    score_on: Annotated[
        str | None, _goal("BASIS", "What the search compares predictions with: training, teacher or leave-one-out.")
    ] = None
    max_size: Annotated[str | None, _goal("SIZE", "The most rows to keep: a count (50) or a fraction (0.2).")] = None
    time_limit: Annotated[float | None, _goal("SECONDS", "End a search then, with the best found so far.")] = None


@dataclass(frozen=True)
class MethodOptions:
    preset: Annotated[
        str, _method("NAME", "guided, or bennette for the dissertation's method. It fills in the options below.")
    ] = "guided"
    guard: Annotated[
        bool | None, _method(None, "Cross-validate, and keep all rows if selection harms.", "--guard/--no-guard")
    ] = None
    row_fee: Annotated[
        float | None, _method("SCORE", "The score that each kept row must buy. A higher fee keeps fewer rows.")
    ] = None
    soundness: Annotated[float | None, _method("WEIGHT", "How much sound probabilities count. 0 ignores them.")] = None
    min_per_class: MinPerClass = None
    formulation: Formulation = None
    teacher: Annotated[str | None, _method("NAME", "A classifier in place of the teacher's ensemble.")] = None
    master: Annotated[str | None, _method("NAME", "packing (RMP1), best-column (RMP2) or budget.")] = None
    initial_columns: Annotated[str | None, _method("NAME", "B0, B10, FB, RB, RU or ladder.")] = None
    n_initial: Annotated[int | None, _method("N", "How many initial columns to build.")] = None
    pricer: Annotated[str | None, _method("NAME", "marginal, ranks, exchanges or nearest-neighbor.")] = None
    ranking: Annotated[str | None, _method("NAME", "frequency, information or regression.")] = None
    rank_coverage: Annotated[float | None, _method("R", "The share of rows that the ranking columns cover.")] = None
    pool: Annotated[str | None, _method("NAME", "k-best, sampled, refining, cuts, native or exact.")] = None
    pool_size: Annotated[int | None, _method("K", "The columns checked in a round.")] = None
    column_size: Annotated[str | None, _method("G", "The most rows in a column: a count, best, greedy or priced.")] = (
        None
    )
    restarts: Annotated[int | None, _method("N", "Rounds allowed after one that admits nothing.")] = None
    combine: Annotated[str | None, _method("NAME", "greedy, integer or best.")] = None
    max_rounds: Annotated[int | None, _method("N", "The most pricing rounds.")] = None
    max_candidates: Annotated[int | None, _method("N", "The most rows priced in a round.")] = None
    max_reference_rows: Annotated[int | None, _method("N", "The most rows that a column is scored on.")] = None


@dataclass(frozen=True)
class Solving:
    seed: Seed = 0
    solver: Annotated[
        str, _running("NAME", "highs, cbc, glpk, gurobi, cplex, a .toml profile, or a .py file that defines solver.")
    ] = "highs"
    solver_option: Annotated[list[str] | None, _running("NAME=VALUE", "A native solver option. Repeatable.")] = None
    solver_log: Annotated[bool, _running(None, "Show the solver's log on standard error.", "--solver-log")] = False


@dataclass(frozen=True)
class Running(Solving):
    jobs: Annotated[int | None, _running("N", "Parallel workers, or -1 for all cores.")] = None
    scheduler: Annotated[str | None, _running("ADDRESS", "Work on the Dask cluster with this scheduler.")] = None


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and hand the command the dataclass."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}
    flat = [parameter for name, parameter in parameters.items() if name not in groups]
    flat += [parameter for group in groups.values() for parameter in inspect.signature(group).parameters.values()]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        built = {name: group(*[values.pop(field.name) for field in fields(group)]) for name, group in groups.items()}
        command(**built, **values)

    run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def number_or_text(text: str) -> int | float | str:
    """An option's value as a number if it is one. The library then checks that it is of the right kind."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def assignments(flag: str, values: list[str] | None) -> dict[str, str]:
    pairs = [value.partition("=") for value in values or []]
    for name, equals, value in pairs:
        if not (name and value):
            raise IsoptError(f"{flag} takes NAME=VALUE, not {name + equals + value!r}.")
    return {name: value for name, _, value in pairs}


def listed(values: list[str] | None) -> list[str]:
    """All the names in a repeatable option's values, split at commas. A name with a comma goes in double quotes."""
    return [name for line in csv.reader(values or [], skipinitialspace=True) for name in line]


def given(**values: Any) -> dict[str, Any]:
    """The options that were given, as keywords. The library keeps its own defaults for the others."""
    return {name: value for name, value in values.items() if value is not None}
