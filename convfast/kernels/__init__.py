"""Ready-made kernels."""

from convfast.kernels._separable import Separable

__all__ = ["Separable"]
