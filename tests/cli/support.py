"""Writing sources, and reading results back with other libraries."""

import contextlib
import sys

import numpy as np
import pytest
import rasterio
from PIL import Image

NEW_LIBRARIES = pytest.mark.skipif(sys.version_info < (3, 11), reason="its image libraries are too old")
GROUND = rasterio.Affine(30, 0, 500000, 0, -30, 4000000)


def pixels_of(path, mode=None):
    with Image.open(path) as image:
        return np.asarray(image.convert(mode) if mode else image)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def copy(run, source, destination, options="", status=0):
    return run(f"filter {source} -k identity -o {destination} {options}", status=status)


@contextlib.contextmanager
def geotiff(data, **options):
    """Writes a.tif from a band or several, and leaves it open for more."""
    bands = data.reshape(-1, *data.shape[-2:])
    options = {"crs": "EPSG:32633", "transform": GROUND, "dtype": data.dtype} | options
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open("a.tif", "w", "GTiff", *bands.shape[::-1], **options) as file,
    ):
        file.write(bands)
        yield file


def write_geotiff(data, **options):
    with geotiff(data, **options):
        pass


def bands_of(path):
    """As GDAL reads them: masked where missing."""
    with rasterio.open(path) as file:
        return file.read(masked=True)
