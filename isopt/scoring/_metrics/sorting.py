"""A bucket sort of floats. Sorting is most of what an AUC costs, and this takes a few passes, not log n."""

import numpy as np

from isopt.core import Floats, Ints, compiled

_FEW = 24  # a bucket of at most so many is left to the insertion sort
_SIGN = np.uint64(1 << 63)
_ONE = np.uint64(1)


@compiled
def sort(numbers: Floats) -> tuple[Ints, Ints]:
    """Rising keys, which are equal where the numbers are, and the position of each one's number."""
    count = len(numbers)
    keys = np.empty(count, np.uint64)
    order = np.empty(count, np.uint32)
    bits = numbers.view(np.uint64)
    for i in range(count):
        keys[i] = _SIGN - (bits[i] - _SIGN) if bits[i] >= _SIGN else _SIGN + bits[i]
        order[i] = i
    spare_keys = np.empty(count, np.uint64)
    spare_order = np.empty(count, np.uint32)
    ends = np.empty(2 * count + 1, np.uint32)
    crowded = np.empty((count // _FEW + 1, 2), np.int64)  # a stack of the spans that are still to be spread
    crowded[0, 0] = 0
    crowded[0, 1] = count
    n_crowded = 1
    while n_crowded:
        n_crowded -= 1
        first = crowded[n_crowded, 0]
        last = crowded[n_crowded, 1]
        n_buckets = _spread(keys[first:last], order[first:last], spare_keys, spare_order, ends)
        start = first
        for bucket in range(n_buckets):
            end = first + ends[bucket]
            if end - start > _FEW:
                crowded[n_crowded, 0] = start
                crowded[n_crowded, 1] = end
                n_crowded += 1
            start = end
    _insertion_sort(keys, order)
    return keys, order


@compiled
def _spread(keys: Ints, order: Ints, spare_keys: Ints, spare_order: Ints, ends: Ints) -> int:
    """Group the keys in buckets of equal width, and note where each ends. Returns how many: 0 for equal keys."""
    least = most = keys[0]
    for i in range(len(keys)):
        least = min(least, keys[i])
        most = max(most, keys[i])
    if least == most:
        return 0
    shift = np.uint64(0)
    while (most - least) >> shift >= np.uint64(2 * len(keys)):
        shift += _ONE
    n_buckets = np.int64((most - least) >> shift) + 1
    for bucket in range(n_buckets + 1):
        ends[bucket] = 0
    for i in range(len(keys)):
        spare_keys[i] = keys[i]
        spare_order[i] = order[i]
    for i in range(len(keys)):
        ends[((keys[i] - least) >> shift) + _ONE] += 1
    passed = 0
    for bucket in range(n_buckets):  # each now holds its start, and moves on to its end as the bucket fills
        passed += ends[bucket]
        ends[bucket] = passed
    for i in range(len(keys)):
        home = (spare_keys[i] - least) >> shift
        place = ends[home]
        keys[place] = spare_keys[i]
        order[place] = spare_order[i]
        ends[home] = place + 1
    return int(n_buckets)


@compiled
def _insertion_sort(keys: Ints, order: Ints) -> None:
    for i in range(1, len(keys)):
        key = keys[i]
        position = order[i]
        place = np.uint64(i)
        while place and keys[place - _ONE] > key:
            keys[place] = keys[place - _ONE]
            order[place] = order[place - _ONE]
            place -= _ONE
        keys[place] = key
        order[place] = position
