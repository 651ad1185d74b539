"""The selectors, their settings, the guard and the result."""
