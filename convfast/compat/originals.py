"""The hosts' own functions, patched or not: `convfast.compat.originals.ndimage.sobel` is always SciPy's.

While a host is patched, its functions pickle under these names, which therefore must not change.
"""

from __future__ import annotations

import sys
from types import ModuleType

from convfast.compat import astropy, cv2, ndimage, numpy, signal

HOSTS = {module.__name__.rpartition(".")[2]: module._host for module in (numpy, signal, ndimage, cv2, astropy)}

for _name, _host in HOSTS.items():
    globals()[_name] = sys.modules[f"{__name__}.{_name}"] = ModuleType(f"{__name__}.{_name}")
    globals()[_name].__getattr__ = _host.attribute
