"""Medians and other ranks: which method to use, its tables, and how a tile is handed to its loops."""
