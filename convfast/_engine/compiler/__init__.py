"""Turns a recipe, which says what to compute from one tile, into a program of steps over a grid of tiles.

It runs on every call with new sizes or weights, so it is compiled, and takes about a microsecond.
"""
