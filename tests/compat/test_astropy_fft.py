import inspect

import numpy as np
import pytest
from astropy import convolution as host
from astropy import units
from astropy.nddata import NDData

from convfast.compat import astropy
from tests.compat.support import Pair, current_hosts, draws

pair = Pair(astropy, host)
EDGES = [
    {},
    {"boundary": None},
    {"boundary": "wrap"},
    {"psf_pad": False},
    {"psf_pad": False, "fft_pad": False},
    {"psf_pad": False, "dealias": True},
    {"fft_pad": False, "dealias": True},
]


@current_hosts
def test_every_option():
    for draw in draws(2):
        ndim = draw.integer(1, 3)
        x = draw.array(draw.shape(ndim, 3, 14), draw.pick("f8", "f8", "f4", ">f4", "u1", "c16"))
        kernel = draw.rng.uniform(0.5, 1, draw.shape(ndim, 2, 7))
        kernel.flat[0] = draw.pick(1, 1, -0.2, np.nan)
        if x.dtype.kind == "f" and draw.integer(0, 2):
            x.flat[draw.integer(0, x.size - 1)] = draw.pick(np.nan, np.inf)
        hidden = np.arange(x.size).reshape(x.shape) == 1
        x, mask = draw.pick((x, None), (x, None), (x, hidden), (np.ma.array(x, mask=hidden), None))
        treatment = draw.pick("interpolate", "interpolate", "fill")
        pair.agree(
            "convolve_fft",
            x,
            kernel,
            fill_value=draw.pick(0, 2.5, np.nan if treatment == "interpolate" else -1),
            nan_treatment=treatment,
            normalize_kernel=draw.pick(True, False, np.max),
            preserve_nan=draw.pick(True, False),
            mask=mask,
            min_wt=draw.pick(1e-9, 0.4321),
            tolerance=1e-10,
            **draw.pick(*EDGES),
        )


@current_hosts
def test_an_image_with_gaps(rng):
    image = rng.random((300, 280))
    image[rng.random(image.shape) < 0.1] = np.nan
    pair.agree("convolve_fft", image, host.AiryDisk2DKernel(9))
    assert astropy.convolve_fft(image * units.Jy, np.ones((3, 3))).unit == units.Jy
    data = NDData(np.nan_to_num(image, nan=1e9), mask=np.isnan(image))
    pair.agree("convolve_fft", data, np.ones((21, 20)))


def test_a_gap_wider_than_the_kernel_gives_zeros(rng):
    image = rng.random((300, 280))
    image[100:200, 100:200] = np.nan
    result = astropy.convolve_fft(image, rng.uniform(0.5, 1, (41, 41)))
    np.testing.assert_array_equal(result == 0, np.pad(np.ones((60, 60), bool), ((120, 120), (120, 100))))


@current_hosts
@pytest.mark.parametrize("options", [{"return_fft": True}, {"crop": False}, {"fftn": lambda x: 2 * np.fft.fftn(x)}])
def test_the_transforms_themselves_are_the_hosts(options, rng):
    x, kernel = rng.random((2, 9))
    np.testing.assert_array_equal(astropy.convolve_fft(x, kernel, **options), host.convolve_fft(x, kernel, **options))


@current_hosts
def test_refusals_and_signature():
    x, gappy = np.ones(9), np.array([1, np.nan, 1])
    pair.refuse("convolve_fft", x, np.ones((3, 3)))
    pair.refuse("convolve_fft", x, x, boundary="extend")
    pair.refuse("convolve_fft", x, x, boundary="wrap", psf_pad=True)
    pair.refuse("convolve_fft", x, x, nan_treatment="omit")
    pair.refuse("convolve_fft", x, [1, -1], normalize_kernel=False)
    pair.refuse("convolve_fft", gappy, x, nan_treatment="fill", fill_value=np.nan)
    pair.refuse("convolve_fft", np.ones((9000, 1)), np.ones((1, 9000)))
    pair.refuse("convolve_fft", host.Box1DKernel(3), host.Box1DKernel(3))
    with pytest.raises(ValueError, match="can't be normalized"):
        astropy.convolve_fft(x, [1, -1])
    assert list(inspect.signature(astropy.convolve_fft).parameters) == list(
        inspect.signature(host.convolve_fft).parameters
    )
