"""Correlation: the choice of its algorithm, and its direct and separable sums."""
