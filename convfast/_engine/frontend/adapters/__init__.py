"""Input kinds other than plain arrays. Each has a module here, which is imported only when one is met.

An adapter is one function, `adapt(call, x)`. It unwraps x, has the `Call` do the work, and wraps the result.
"""
