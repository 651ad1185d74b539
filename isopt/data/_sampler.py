"""What every selector shares: imbalanced-learn's sampler conventions, without a need for that library."""

from dataclasses import dataclass, field, fields
from importlib import import_module
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import InputTags, Tags, TargetTags

from isopt.core import Data, Floats, Ints, IsoptError
from isopt.data._encoding import take_rows


class Sampler(OneToOneFeatureMixin, BaseEstimator):
    """A subclass implements `fit`, which sets `sample_indices_` to the sorted positions of the kept rows."""

    sample_indices_: Ints
    sample_weight_: Floats | None

    _sampling_type = "bypass"  # it tells imbalanced-learn's ensembles to set no class ratio

    def fit(
        self,
        X: Data,
        y: Data,
        *,
        groups: Data = None,
        row_data: pd.DataFrame | None = None,
        sample_weight: Data = None,
    ) -> Self:
        """Choose the rows to keep."""
        raise NotImplementedError

    def fit_resample(
        self,
        X: Data,
        y: Data = None,
        *,
        groups: Data = None,
        row_data: pd.DataFrame | None = None,
        sample_weight: Data = None,
    ) -> tuple[Data, Data]:
        """Choose the rows to keep, and return them as the same kinds of object as X and y, which may be one-hot."""
        labels = _without_one_hot(y)
        self.fit(X, labels, groups=groups, row_data=row_data, **weights_argument(sample_weight))
        self.sampling_strategy_ = getattr(self, "sampling_strategy", "all")
        return take_rows(X, self.sample_indices_), take_rows(y, self.sample_indices_)

    def set_fit_resample_request(self, **requests: bool | str | None) -> Self:
        """Say which metadata imbalanced-learn's Pipeline is to pass to `fit_resample`, as in `set_fit_request`."""
        if not get_config()["enable_metadata_routing"]:
            raise IsoptError("Requests need metadata routing: call sklearn.set_config(enable_metadata_routing=True).")
        import_module("imblearn")  # it teaches scikit-learn's routing the method's name
        routing = super().get_metadata_routing()
        for name, request in requests.items():
            if name not in routing.fit_resample.requests:
                raise IsoptError(f"fit_resample takes no {name!r}: request groups, row_data or sample_weight.")
            routing.fit_resample.add_request(param=name, alias=request)
        self._metadata_request = routing
        return self

    def get_metadata_routing(self) -> Any:
        """`fit` and `fit_resample` use metadata alike, so what one requests holds for the other unless that is set."""
        routing = super().get_metadata_routing()
        if hasattr(routing, "fit_resample"):
            fill_requests(routing.fit, routing.fit_resample)
            fill_requests(routing.fit_resample, routing.fit)
        return routing

    def __sklearn_tags__(self) -> Tags:
        usual = super().__sklearn_tags__()
        tags = _Tags(**{tag.name: getattr(usual, tag.name) for tag in fields(usual)})
        tags.estimator_type = "sampler"
        tags.input_tags = _InputTags(allow_nan=True, sparse=True)
        tags.target_tags = TargetTags(required=True)
        return tags


def check_selector(selector: Any) -> None:
    if not isinstance(selector, Sampler):
        raise IsoptError(f"{selector!r} is not a selector: pass one such as ColumnGenerationSelector('tree').")


def fill_requests(own: Any, other: Any) -> None:
    """Where one method's metadata requests are unset, take another's."""
    for name, request in other.requests.items():
        if name in own.requests and own.requests[name] is None:
            own.add_request(param=name, alias=request)


def weights_argument(weights: Data) -> dict[str, Any]:
    """The keyword that passes weights to `fit`, or none without weights, since a user's subclass may not take it."""
    return {} if weights is None else {"sample_weight": weights}


def _without_one_hot(y: Data) -> Data:
    """The position of each row's 1, if y is a table with a single 1 in each row and 0 elsewhere."""
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if len(shape) != 2 or shape[1] < 2:
        return y
    table = np.asarray(y)
    is_one_hot = table.dtype.kind in "biuf" and np.isin(table, (0, 1)).all() and (table.sum(axis=1) == 1).all()
    return table.argmax(axis=1) if is_one_hot else y


@dataclass
class _InputTags(InputTags):
    dataframe: bool = True


@dataclass
class _SamplerTags:
    sample_indices: bool = True


@dataclass
class _Tags(Tags):
    sampler_tags: _SamplerTags = field(default_factory=_SamplerTags)
