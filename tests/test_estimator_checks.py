import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from isopt import (
    ColumnGenerationSelector,
    DropSelector,
    EditedNeighborsSelector,
    RepresentativeSelector,
    SelectedClassifier,
)
from isopt.classifiers._registry import LEARNERS, uses_neighbors

pytestmark = pytest.mark.filterwarnings("ignore:.*class")

QUICK = ColumnGenerationSelector(score_on="training", guard=False, max_rounds=1, pool_size=10, random_state=0)
ESTIMATORS = [*(kind.estimator() for kind in LEARNERS.values()), DropSelector(), EditedNeighborsSelector()]


def expected_failures(estimator):
    if uses_neighbors(estimator):
        reason = "a weight scales a neighbour's vote, whereas a repeated row takes several of the k places"
        return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    if isinstance(estimator, SelectedClassifier):
        reason = "a selection keeps a weighted row whole, and may keep only some copies of a repeated one"
        return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    if isinstance(estimator, RepresentativeSelector):
        return {"check_dtype_object": "a column of other objects is carried along unmatched, and not refused"}
    return {}


@parametrize_with_checks(
    [*ESTIMATORS, QUICK, SelectedClassifier(QUICK), RepresentativeSelector()], expected_failed_checks=expected_failures
)
def test_scikit_learn_conventions_hold(estimator, check):
    check(estimator)
