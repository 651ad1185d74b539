"""The problem whose columns are subsets of the training rows: its masters, constraints and steps."""

from isopt.subsets._combine import BestColumn, GreedyUnion, IntegerUnion
from isopt.subsets._diagnosis import (
    TOLERANCE,
    Gain,
    Slack,
    added_constraints,
    binding_constraints,
    binding_sentence,
    conflict_error,
    constraint_costs,
    slacks_of,
    without_constraint,
)
from isopt.subsets._initial import Backward, ForwardBackward, Ladder, RandomColumns, RandomLikeBest, seed_master
from isopt.subsets._master import SubsetMaster
from isopt.subsets._problem import SubsetProblem, make_master
from isopt.subsets._repair import SideConstraints, typical_coefficients
from isopt.subsets._reweighting import Committee, ReweightingMaster
from isopt.subsets._round import HISTORY_COLUMNS, Round, history_line, round_of
from isopt.subsets._rules import Anchor, Limits, Rules, chosen_rows
from isopt.subsets._sampling import noisy_optima, ranked_solutions
from isopt.subsets._search import Combination, InitialColumns, Ranking, Search, SubsetContext, Trace
from isopt.subsets._store import Archive, SubsetStore
from isopt.subsets._user_constraints import SOLVER_SECONDS
from isopt.subsets._user_masters import ObjectiveMaster, UserMaster
