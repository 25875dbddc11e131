"""Splines sampled on another grid: sums over windows whose weights change from one output to the next."""
