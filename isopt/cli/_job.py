"""From the shared options to the library's objects, and from a selection to the files that were asked for."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isopt.cli._goal import chosen_learner, costs_file, costs_in_words, read_costs
from isopt.cli._options import GoalOptions, MethodOptions, Reading, Running, given, number_or_text
from isopt.cli._solvers import chosen_solver, solver_file
from isopt.cli._tables import Tables, shows_progress
from isopt.cli._user_code import blaming
from isopt.core import IsoptError

if TYPE_CHECKING:
    from isopt.selection import ColumnGenerationSelector

_PATIENCE = 5  # seconds to wait for a Dask scheduler and its workers


class Job(Tables):
    """What the commands that select rows for a learner share: the tables, the learner, its costs and the solver."""

    def __init__(
        self,
        reading: Reading,
        goal: GoalOptions,
        running: Running,
        method: MethodOptions,
        *,
        test: Path | None = None,
        model_folder: Path | None = None,
        **outputs: Path | None,
    ) -> None:
        from isopt.scoring import is_numeric

        self._goal = goal
        self._running = running
        self._method = method
        self._code = {"formulation": method.formulation, "solver": solver_file(running)}
        self.from_files: dict[str, Path] = {}  # the parameters that a user's files define
        if running.solver.lower().endswith(".py"):
            self.from_files["solver"] = Path(running.solver)
        self.learner = chosen_learner(goal.classifier, goal.param)
        self.is_numeric = is_numeric(self.learner)
        if self.is_numeric and goal.costs is not None:
            raise IsoptError(f"--costs are of mistaking one class for another: leave them out for {goal.classifier}.")
        super().__init__(
            reading,
            outputs,
            numeric_target=self.is_numeric,
            weights=goal.weights,
            time_order=goal.time_order,
            test=test,
            code=self._code | {"costs": costs_file(goal.costs)},
            model_folder=model_folder,
        )
        self.costs = None if goal.costs is None else read_costs(goal.costs, self.table.y)
        self.verbose = shows_progress() and not running.solver_log

    def parameters(self) -> dict[str, Any]:
        """The keywords that the selector and `pareto_front` both take, for the options that were given."""
        goal = self._goal
        parameters = given(
            classifier=self.learner,
            metric=goal.metric,
            costs=self.costs,
            score_on=goal.score_on,
            max_size=goal.max_size and number_or_text(goal.max_size),
            min_per_class=self._method.min_per_class,
            time_limit=goal.time_limit,
            solver=chosen_solver(self._running),
            n_jobs=self._running.jobs,
            random_state=self._running.seed,
            verbose=self.verbose,
        )
        if path := self._method.formulation:
            formulation = self.formulations(path, "master", "price_out", "pricer")
            for name in ("master", "pricer"):
                if name in formulation and getattr(self._method, name):
                    raise IsoptError(f"{path} defines a {name} of its own: leave out --{name}.")
            parameters |= formulation
            self.from_files |= dict.fromkeys(formulation, path)
        return parameters

    def selector(self, **overrides: Any) -> ColumnGenerationSelector:
        from isopt.selection import ColumnGenerationSelector

        method = asdict(self._method)
        method["column_size"] = method["column_size"] and number_or_text(method["column_size"])
        del method["formulation"]
        return ColumnGenerationSelector(**method | self.parameters() | self.in_time_order() | overrides)

    def in_time_order(self, n_splits: int | None = None) -> dict[str, Any]:
        """With --time-order, the keyword `cv` that trains on earlier rows and tests on later ones."""
        if self.times is None:
            return {}
        from isopt.validation import TimeSplit

        return {"cv": TimeSplit(self.times, **given(n_splits=n_splits))}

    @contextmanager
    def working(self) -> Iterator[None]:
        """A block for the search itself. What Pyomo or a user's file prints there goes to standard error."""
        with (
            on_cluster(self._running.scheduler),
            blaming(*filter(None, self._code.values())),
            redirect_stdout(sys.stderr),
        ):
            yield

    def reading_notes(self) -> str:
        costs = [] if self.costs is None else [costs_in_words(self.costs)]
        return "\n".join([super().reading_notes(), *costs])

    def write_model(self, chosen: Any) -> list[str]:
        """Save the model of a selector or of a front's point if it was asked for, and say so."""
        if "model" not in self.outputs:
            return []
        path = self.outputs["model"]
        chosen.save_model(path, reading=self.table.reading)
        return [f"Wrote the model to {path}. To apply it: isopt predict {shlex.quote(str(path))} FILE --explain"]

    def test_scores(self, selector: Any) -> tuple[dict[str, float] | None, str]:
        """The scores on the table of --test with all rows and with the selected rows, and a sentence on them."""
        if self.test is None:
            return None, ""
        from sklearn.base import clone

        from isopt.data import TrainingSet, fit_weighted
        from isopt.scoring import Predictions

        test = TrainingSet.of(self.test.X, self.test.y, sample_weight=self.test_weights, numeric=self.is_numeric)
        on_all_rows = fit_weighted(
            clone(selector.estimator_), self.table.X, self.table.y, self.per_row.get("sample_weight")
        )
        predictions = Predictions.of(selector.estimator_, test, selector.metric)
        metric = predictions.metric(selector.metric)
        before = Predictions.of(on_all_rows, test, metric).score(metric)
        after = predictions.score(metric)
        wording = metric.wording
        unweighted = " (unweighted, as it has no weights)" * (
            "sample_weight" in self.per_row and self.test_weights is None
        )
        sentence = (
            f"Held-out {wording.words} on {self.test.path.name}{unweighted}: "
            f"{wording.score(before)} with all rows, {wording.score(after)} with the selected rows."
        )
        return {"n_rows": len(test), "all_rows_score": before, "selected_score": after}, sentence


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """A block in which joblib sends its work to the Dask scheduler at this address, if there is one."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise IsoptError("--scheduler needs Dask: pip install 'dask[distributed]', or use --jobs.") from None
    from joblib import parallel_config

    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError):
        raise IsoptError(f"No Dask scheduler answers at {address!r}: check the address, or start one.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise IsoptError(f"The Dask scheduler at {address!r} has no workers: start some.") from None
        with parallel_config(backend="dask"):
            yield
