"""The operations, one to a folder.

Each has a request, a named record of options whose `plan` method checks them, and a subclass of `Plan`, whose `bind`
chooses the algorithm for given sizes and weights.
"""
