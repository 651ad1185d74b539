"""The few weighted scenarios from which a user's planning model decides as it would from all.

Start reading at `_search.py`.
"""

from isopt.scenarios._selector import ScenarioSelector

__all__ = ["ScenarioSelector"]
