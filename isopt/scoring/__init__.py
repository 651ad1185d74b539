"""The metrics, and the objective that scores columns in batches."""

from isopt.scoring._batches import is_on_dask
from isopt.scoring._label_metrics import class_balance, recall_of
from isopt.scoring._learner import Learner, classifier_name, classifier_of, is_numeric, make_classifier
from isopt.scoring._metric import Metric, Wording
from isopt.scoring._metric_choice import METRICS, MetricChoice, get_metric, is_named, metric_for, wording_of
from isopt.scoring._objective import Objective, score_columns
from isopt.scoring._predictions import Predictions, score_model
from isopt.scoring._reference import BASIS_WORDS, Reference, check_basis, make_reference, representative_order
from isopt.scoring._responses import response_of
from isopt.scoring._targets import EvaluationTargets
