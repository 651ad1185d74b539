"""The problem whose columns are subsets of the training rows: its masters, constraints and steps."""

from isopt.subsets._archive import Archive, SubsetStore
from isopt.subsets._combine import BestColumn, GreedyUnion, IntegerUnion
from isopt.subsets._committee import Committee
from isopt.subsets._context import SubsetContext, Trace
from isopt.subsets._initial import Backward, ForwardBackward, Ladder, RandomColumns, RandomLikeBest, seed_master
from isopt.subsets._master import SubsetMaster
from isopt.subsets._problem import SubsetProblem
from isopt.subsets._round import HISTORY_COLUMNS, Round, history_line, round_of
from isopt.subsets._rules import SOLVER_SECONDS, Anchor, Limits, Rules, chosen_rows
from isopt.subsets._sampling import noisy_optima, ranked_solutions
from isopt.subsets._search import Search
from isopt.subsets._steps import Combination, InitialColumns, Ranking
