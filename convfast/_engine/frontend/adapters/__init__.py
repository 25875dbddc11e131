"""Input kinds other than plain arrays. Each has a module here, which is imported only when one is met.

An adapter's `adapt(call, x)` unwraps x, has the `Call` do the work, and wraps the result unless that went to `out`.
One for a labelled kind also has `store(call, x)`, which runs a call whose `out` is of that kind on an unlabelled x.
One whose kind names its axes has `unwrap(call, x)`, which gives the call with numbered axes, and the values.
"""
