"""A selection's scores on the table of `--test`."""

from typing import Any

from isopt.cli._job import Job


def test_scores(job: Job, selector: Any) -> tuple[dict[str, float] | None, str]:
    """The scores with all rows and with the selected rows, and the same in words."""
    if job.test is None:
        return None, ""
    from sklearn.base import clone

    from isopt.data import TrainingSet, fit_weighted
    from isopt.scoring import Predictions

    test = TrainingSet.of(job.test.X, job.test.y, sample_weight=job.test_weights, numeric=job.is_numeric)
    on_all_rows = fit_weighted(clone(selector.estimator_), job.table.X, job.table.y, job.per_row.get("sample_weight"))
    predictions = Predictions.of(selector.estimator_, test, selector.metric)
    metric = predictions.metric(selector.metric)
    before = Predictions.of(on_all_rows, test, metric).score(metric)
    after = predictions.score(metric)
    wording = metric.wording
    unweighted = " (unweighted, as it has no weights)" * ("sample_weight" in job.per_row and job.test_weights is None)
    sentence = (
        f"Held-out {wording.words} on {job.test.path.name}{unweighted}: "
        f"{wording.score(before)} with all rows, {wording.score(after)} with the selected rows."
    )
    return {"n_rows": len(test), "all_rows_score": before, "selected_score": after}, sentence
