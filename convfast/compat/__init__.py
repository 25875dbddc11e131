"""Drop-in replacements: `from convfast.compat import ndimage` stands in for `from scipy import ndimage`, and so on.

Each module translates one library's conventions into calls of the engine, and runs without that library, its host.
"""

from convfast.compat import astropy, cv2, matlab, ndimage, numpy, signal
from convfast.compat._patch import patch

__all__ = ["astropy", "cv2", "matlab", "ndimage", "numpy", "patch", "signal"]
