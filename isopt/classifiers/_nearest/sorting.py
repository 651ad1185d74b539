"""Sorting lines of keys, which takes most of the time of ranking a table's rows."""

import numpy as np

from isopt.core import Bools, Floats, compiled

_DIGIT = 10  # bits
_SHIFT = 52 + 4 - 2 * _DIGIT  # two digits span the 2**4 octaves below a line's largest key; a fraction has 52 bits
_LONGEST = 2**15  # longer lines outgrow the digits
_MOVES_PER_KEY = 8


def sort_lines(keys: Floats, count: int) -> None:
    """Bring the least `count` keys of each line to its start, rising."""
    if keys.shape[1] <= _LONGEST:
        unfinished = _radix_sort(keys)
        keys[unfinished] = np.sort(keys[unfinished])
    else:
        keys.partition(count - 1)
        keys[:, :count].sort()


@compiled
def _radix_sort(keys: Floats) -> Bools:
    """Sort by the leading bits, then mend by insertion. Returns the lines where that was given up as too slow.

    Equal distances cost nothing, since they come in the order of their rows and the passes keep it.
    """
    n_keys = keys.shape[1]
    mask = np.uint32(2**_DIGIT - 1)
    bits = keys.view(np.int64)  # keys are positive, so their bits are in the same order
    infinity = np.array([np.inf]).view(np.int64)[0]
    unfinished = np.zeros(len(keys), np.bool_)
    codes = np.empty((2, n_keys), np.uint32)
    halfway = np.empty(n_keys, np.int64)
    places = np.empty((2, 2**_DIGIT), np.uint32)
    for line in range(len(keys)):
        largest = 0
        for i in range(n_keys):
            largest = max(largest, bits[line, i] if bits[line, i] < infinity else 0)
        top = 2 ** (2 * _DIGIT) - 1
        offset = (largest >> _SHIFT) - top
        for i in range(n_keys):
            codes[0, i] = min(max((bits[line, i] >> _SHIFT) - offset, 0), top)

        places[:] = 0
        for i in range(n_keys):
            places[0, np.uint32(codes[0, i] & mask)] += 1
            places[1, np.uint32(codes[0, i] >> _DIGIT)] += 1
        for digit in range(2):
            start = 0
            for value in range(2**_DIGIT):
                size = places[digit, value]
                places[digit, value] = start
                start += size
        for i in range(n_keys):
            low = np.uint32(codes[0, i] & mask)
            place = places[0, low]
            places[0, low] = place + 1
            halfway[place] = bits[line, i]
            codes[1, place] = codes[0, i] >> _DIGIT
        for i in range(n_keys):
            place = places[1, codes[1, i]]
            places[1, codes[1, i]] = place + 1
            bits[line, place] = halfway[i]

        moves = 0
        for i in range(1, n_keys):
            key = bits[line, np.uint32(i)]
            if key < bits[line, np.uint32(i - 1)]:
                hole = i
                while hole and key < bits[line, hole - 1]:
                    bits[line, hole] = bits[line, hole - 1]
                    hole -= 1
                bits[line, hole] = key
                moves += i - hole
                if moves > _MOVES_PER_KEY * n_keys:
                    unfinished[line] = True
                    break
    return unfinished
