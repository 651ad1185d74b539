"""Sorting a column's rows by each numeric attribute, once for the whole tree."""

import numpy as np

from isopt.classifiers._rounding import is_constant
from isopt.classifiers._tree.arrays import (
    HALF,
    ONE,
    Training,
    Work,
    inner,
)
from isopt.core import Ints


@inner
def sort_rows(training: Training, work: Work, size: int) -> None:
    """Write the root's lists, by a radix sort whose digits have about as many values as there are rows."""
    rows = work.rows
    ordered = work.ordered
    bucket = work.sums[0]
    codes = training.codes
    count = np.uint64(size)
    widest = _bit_length(2 * size)
    for a, j in enumerate(training.numeric):
        bits = max(_bit_length(training.n_codes[j]), 1)
        passes = (bits + widest - 1) // widest
        width = (bits + passes - 1) // passes
        mask = np.uint64((1 << width) - 1)
        source = np.uint64(a * size)
        target = np.uint64((a + 1) * size)
        if passes % 2:
            source, target = target, source
        for i in range(count):
            ordered[source + i] = np.uint64(codes[np.uint64(j), rows[i]]) << HALF | np.uint64(rows[i])
        for done in range(passes):
            shift = np.uint64(32 + done * width)
            for digit in range(mask + ONE):
                bucket[digit] = 0
            for i in range(count):
                bucket[ordered[source + i] >> shift & mask] += 1
            filled = np.int64(target)
            for digit in range(mask + ONE):
                held = bucket[digit]
                bucket[digit] = filled
                filled += held
            for i in range(count):
                entry = ordered[source + i]
                digit = entry >> shift & mask
                place = bucket[digit]
                bucket[digit] = place + 1
                ordered[np.uint64(place)] = entry
            source, target = target, source
        _tie_if_constant(training, ordered, j, a * size, (a + 1) * size)


@inner
def _tie_if_constant(training: Training, ordered: Ints, attribute: int, start: int, end: int) -> None:
    """Give all known values of a sorted list one code if they differ by rounding alone, so that no test parts them."""
    while end > start and ordered[end - 1] >> HALF == np.uint64(training.n_codes[attribute]):
        end -= 1
    if end == start:
        return
    low = training.values[np.uint32(ordered[start]), attribute]
    high = training.values[np.uint32(ordered[end - 1]), attribute]
    if low < high and is_constant(low, high):
        for i in range(start, end):
            ordered[i] = np.uint32(ordered[i])


@inner
def _bit_length(number: int) -> int:
    bits = 0
    while number >> bits:
        bits += 1
    return bits
