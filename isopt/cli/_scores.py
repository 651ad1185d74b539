"""Scores on rows that took no part in the selection."""

from typing import Any

from isopt.cli._job import Job


def test_scores(job: Job, selector: Any) -> tuple[dict[str, float] | None, str]:
    """The scores on the test table with all rows and with the selected rows, and the same in words."""
    if job.test is None:
        return None, ""
    from sklearn.base import clone

    from isopt.scoring._metrics import get_metric, wording_of

    metric, labels = selector.metric, job.test.y.to_numpy()
    models = clone(selector.estimator_).fit(job.table.X, job.table.y), selector.estimator_
    before, after = (get_metric(metric).of_model(model, job.test.X, labels) for model in models)
    sentence = (
        f"Held-out {metric.replace('_', ' ')} on {job.test.path.name}: "
        f"{wording_of(metric).score(before)} with all rows, {wording_of(metric).score(after)} with the selected rows."
    )
    return {"n_rows": len(labels), "all_rows_score": before, "selected_score": after}, sentence
