"""How a metric's scores are written."""

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from isopt.core import Floats

Number = TypeVar("Number", float, Floats)


@dataclass(frozen=True)
class Wording:
    """Every method takes signed scores, of which higher is better."""

    name: str
    is_share: bool = False  # shown in percent, with changes in points
    is_loss: bool = False  # shown without its minus sign
    title: str = ""  # where the name will not do in a sentence
    positive_class: str | None = None  # of a metric that judges one class, such as F1

    @property
    def words(self) -> str:
        """The metric as a sentence names it."""
        words = self.title or self.name.removeprefix("neg_").replace("_", " ")
        return words if self.positive_class is None else f"{words} of class {self.positive_class!r}"

    def shown(self, score: Number) -> Number:
        """A score or a change as people know it: a loss is positive, and falls when things improve."""
        return 0.0 - score if self.is_loss else score

    def score(self, score: float) -> str:
        return f"{score:.1%}" if self.is_share else _figures(self.shown(score), 4)

    def verb(self, change: float) -> str:
        return "lowers" if self.shown(change) < 0 else "raises"

    def change(self, change: float, low: float, high: float) -> str:
        if self.is_share:
            reach = 100 * max(abs(low), abs(high))
            digits = 1 - math.floor(math.log10(reach)) if 1e-9 < reach < 0.05 else 1  # a small interval is not none
            amount = f"{100 * change:+z.{digits}f} points"
            ends = f"{100 * low:+.{digits}f} to {100 * high:+.{digits}f}"
        else:
            amount = _figures(self.shown(change), 3, "+")
            ends = " to ".join(_figures(end, 3, "+") for end in sorted([self.shown(low), self.shown(high)]))
        return amount if np.isnan(low) else f"{amount} (95% interval {ends})"


def _figures(number: float, digits: int, sign: str = "") -> str:
    """Large amounts, such as prices, are written out."""
    return f"{number:{sign},.0f}" if 10**digits - 0.5 <= abs(number) < 1e12 else f"{number:{sign}z.{digits}g}"
