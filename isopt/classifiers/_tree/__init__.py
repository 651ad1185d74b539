"""The C4.5 decision tree."""

from isopt.classifiers._kind import LearnerKind
from isopt.classifiers._tree.estimator import C45Tree, settings_of
from isopt.classifiers._tree.kernel import TreeKernel
from isopt.classifiers._tree.marginals import TreeMarginals

KIND: LearnerKind = LearnerKind(
    name="tree",
    estimator=C45Tree,
    check=settings_of,
    kernel=lambda estimator, data: TreeKernel(data, settings_of(estimator)),
    marginals=lambda estimator, data, criterion: TreeMarginals(data, settings_of(estimator), criterion),
    soundness=1.0,
    reference_rows=12_000,
    loss="brier",  # a pure leaf would make the log loss infinite
    cells=lambda estimator, X: estimator.leaf_shares(X),
    rules=lambda estimator: estimator.rules(),
)
