import numpy as np
import pytest
from scipy import sparse

from isopt.subsets import SideConstraints

ROWS = np.arange(12)
GROUP = ROWS // 4
NONE = np.zeros(12, bool)


def repair(lines, limits, gains=ROWS, max_size=12, floors=(0, 0)):
    side = SideConstraints(
        sparse.csr_array(np.array(lines, float)), np.array(limits, float), ROWS % 2, np.array(floors)
    )
    return side.repair_among(ROWS, np.asarray(gains, float), max_size)


def equal_groups(**options):
    lines = [(g == GROUP) * 1 - (h == GROUP) for g in range(3) for h in range(3) if g != h]
    return repair(lines, [0] * 6, **options)


def test_unequal_groups_are_evened_out_by_swapping_the_worst_rows_for_the_best():
    kept = equal_groups()(ROWS < 6, NONE)
    assert ROWS[kept].tolist() == [2, 3, 4, 5, 10, 11]


@pytest.mark.parametrize("n_groups", [2, 3, 4, 7, 10])
def test_groups_are_evened_out_under_any_size_limit_and_few_rows_are_lost(n_groups):
    rng = np.random.default_rng(0)
    rows = np.arange(300)
    members = rows % n_groups == np.arange(n_groups)[:, None]
    lines = (members[:, None] * 1.0 - members).reshape(-1, len(rows))
    side = SideConstraints(sparse.csr_array(lines), np.zeros(len(lines)), 0 * rows, np.zeros(1))
    for size in range(30, 41):
        kept = side.repair_among(rows, rng.normal(size=300), size)(rng.permutation(rows) < size, rows < 0)
        assert (members @ kept.astype(int)).tolist() == [size // n_groups] * n_groups


def test_a_locked_row_stays_and_the_others_move_around_it():
    kept = equal_groups()(ROWS < 6, ROWS < 2)
    assert ROWS[kept].tolist() == [0, 1, 4, 5, 10, 11]


def test_a_repair_gives_up_where_no_column_is_feasible():
    assert equal_groups(max_size=5)(np.isin(ROWS, [0, 1, 4, 8]), ROWS < 2) is None


@pytest.mark.parametrize("seed", range(10))
def test_an_exact_total_is_met_within_the_size_and_the_floors(seed):
    rng = np.random.default_rng(seed)
    costs = rng.integers(1, 6, 12)
    total = costs[:4].sum()
    kept = repair([costs, -costs], [total, -total], rng.random(12), max_size=5, floors=(1, 1))(ROWS > 4, NONE)
    assert costs[kept].sum() == total and kept.sum() <= 5 and set(ROWS[kept] % 2) == {0, 1}


def test_rows_are_of_a_kind_if_they_share_the_class_and_every_coefficient():
    side = SideConstraints(
        sparse.csr_array(np.array([GROUP == 0, GROUP == 1], float)), np.ones(2), ROWS % 2, np.zeros(2)
    )
    same = (GROUP[:, None] == GROUP) & (ROWS[:, None] % 2 == ROWS % 2)
    assert ((side.kinds[:, None] == side.kinds) == same).all()
