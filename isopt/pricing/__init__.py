"""The pricers of row subsets: the dissertation's ranks and pools, and the learners' local searches."""

from isopt.pricing._exchange import ExchangePricer
from isopt.pricing._marginal import MarginalLimits, MarginalPricer
from isopt.pricing._marginal_model import thinned_out
from isopt.pricing._nested import with_nested_searches
from isopt.pricing._pools import every_column, exchange_pool
from isopt.pricing._pricing import Pool, Pricing, UsersPool
from isopt.pricing._ranked import RankedPricer
from isopt.pricing._ranking import FrequencyRanking, InformationRanking, RegressionRanking
from isopt.pricing._sizes import Sizes
