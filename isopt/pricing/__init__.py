"""The pricers of row subsets: the dissertation's ranks and pools, and the learners' local searches."""

from isopt.pricing import local_search  # importing it registers the built-in learners' searches
from isopt.pricing._exchange import ExchangePricer
from isopt.pricing._move_gains import LocalSearchLimits, LocalSearchPricer
from isopt.pricing._neighbourhood import thinned_out
from isopt.pricing._nested import with_nested_searches
from isopt.pricing._pools import POOLS, Draw, Pool, Pricing, UsersPool, every_column, exchange_pool
from isopt.pricing._price_out import Sizes
from isopt.pricing._ranked import FrequencyRanking, InformationRanking, RankedPricer, RegressionRanking
