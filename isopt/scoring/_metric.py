"""The metrics, under their earlier module name."""

from isopt.scoring._metrics import METRICS, Metric, MetricChoice, get_metric, metric_for, wording_of

__all__ = ["METRICS", "Metric", "MetricChoice", "get_metric", "metric_for", "wording_of"]
