"""The built-in learners' local searches. Importing this package gives each learner its own.

They all maximise a `Criterion` less the prices of the kept rows, by adding, dropping and swapping rows:

- logistic regression, naive Bayes and ridge regression follow a quadratic model of the criterion (`_smooth`);
- nearest neighbours compute the gain of every swap exactly (`_nearest`);
- the tree is refitted for each move, in simulated annealing (`_tree`).

They count their effort in operations and never in seconds, so that a seed fixes the result.
"""

from functools import partial

from isopt.classifiers import LEARNERS
from isopt.pricing.local_search._linear import SmoothLinear, SmoothLogistic
from isopt.pricing.local_search._naive_bayes import SmoothNaiveBayes
from isopt.pricing.local_search._nearest import NearestSearch
from isopt.pricing.local_search._smooth import SmoothSearch
from isopt.pricing.local_search._tree import TreeSearch

LEARNERS["naive-bayes"].local_search = partial(SmoothSearch, SmoothNaiveBayes)
LEARNERS["logistic"].local_search = partial(SmoothSearch, SmoothLogistic)
LEARNERS["linear"].local_search = partial(SmoothSearch, SmoothLinear)
LEARNERS["tree"].local_search = TreeSearch
LEARNERS["knn"].local_search = NearestSearch
LEARNERS["knn-regressor"].local_search = NearestSearch
