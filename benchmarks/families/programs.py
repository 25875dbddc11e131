"""Whole analyses, as written for scikit-image, SciPy, astropy and photutils, with and without `patch()`.

Every run starts with convfast's cache empty, so it is a first run. Loading the data, importing the libraries and the
call of `patch()` itself are outside the timing. The programs were chosen before any was timed.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.harness import Case, optional
from benchmarks.patching import under_patch
from convfast._engine.runtime import cache

PROGRAMS: dict[str, tuple[Callable[..., Any], Callable[[], Any]]] = {}


def program(load: Callable[[], Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Lists a program under its docstring, with what loads its input."""

    def listed(function: Callable[..., Any]) -> Callable[..., Any]:
        PROGRAMS[str(function.__doc__)] = function, load
        return function

    return listed


def picture(name: str, grey: bool = False) -> Callable[[], np.ndarray]:
    """One that scikit-image ships."""

    def load() -> np.ndarray:
        from skimage import color, data

        image = getattr(data, name)()
        return color.rgb2gray(image) if grey else image

    return load


@functools.cache
def star_field() -> np.ndarray:
    from photutils.datasets import make_100gaussians_image

    return np.tile(make_100gaussians_image(), (3, 2))


def recordings() -> np.ndarray:
    """A row of a photograph as heard by 24 microphones, each with its own delay and noise."""
    rng, source = np.random.default_rng(0), picture("grass")()[:16].ravel() - 128.0
    return np.array([np.roll(source, delay) + rng.normal(0, 20, source.size) for delay in rng.integers(-200, 200, 24)])


@program(picture("retina", grey=True))
def flatten_by_median(image: np.ndarray) -> Any:
    """background: divide a retina by its median"""
    from scipy import ndimage

    small = image[::2, ::2].astype(np.float32)
    return small / (ndimage.median_filter(small, 21) + 0.01)


@program(picture("hubble_deep_field", grey=True))
def top_hat(image: np.ndarray) -> Any:
    """background: white top-hat of a deep field"""
    from skimage import morphology

    return morphology.white_tophat(image, morphology.disk(9))


@program(star_field)
def find_sources(image: np.ndarray) -> Any:
    """spots: photutils background, smoothing and segmentation"""
    from astropy.convolution import convolve
    from photutils.background import Background2D
    from photutils.segmentation import detect_sources, make_2dgaussian_kernel

    background = Background2D(image, (50, 50), filter_size=(3, 3))
    smooth = convolve(image - background.background, make_2dgaussian_kernel(3.0, size=9))
    return detect_sources(smooth, 1.5 * background.background_rms, 10).data


@program(star_field)
def find_stars(image: np.ndarray) -> Any:
    """spots: photutils DAOStarFinder"""
    from photutils.detection import DAOStarFinder

    return np.array(DAOStarFinder(10, 6)(image - 5)["flux"])


@program(picture("hubble_deep_field", grey=True))
def find_blobs(image: np.ndarray) -> Any:
    """spots: Laplacian-of-Gaussian blobs in a deep field"""
    from skimage import feature

    return feature.blob_log(image[:500, :500], max_sigma=30, num_sigma=10, threshold=0.1)


@program(picture("astronaut", grey=True))
def edges_and_corners(image: np.ndarray) -> Any:
    """edges: Canny, Sobel and Harris corners"""
    from skimage import feature, filters

    corners = feature.corner_peaks(feature.corner_harris(image), min_distance=5, threshold_rel=0.02)
    return feature.canny(image, 2), filters.sobel(image), corners


@program(picture("retina", grey=True))
def vessels(image: np.ndarray) -> Any:
    """edges: Sato's ridge filter on a retina"""
    from skimage import filters

    return filters.sato(image[::2, ::2], sigmas=range(1, 6))


@program(picture("coins"))
def clean_mask(image: np.ndarray) -> Any:
    """masks: denoise, threshold, open, close and label coins"""
    from skimage import filters, measure, morphology

    smooth = filters.median(image, morphology.disk(3))
    mask = smooth > filters.threshold_local(smooth, 101, offset=-5)
    return measure.label(morphology.closing(morphology.opening(mask, morphology.disk(4)), morphology.disk(6)))


@program(picture("astronaut", grey=True))
def deconvolve(image: np.ndarray) -> Any:
    """deconvolution: 30 rounds of Richardson and Lucy"""
    from scipy import signal
    from skimage import restoration

    psf = np.exp(-(np.hypot(*np.mgrid[-7:8, -7:8]) ** 1.5) / 4)
    psf /= psf.sum()
    return restoration.richardson_lucy(signal.convolve2d(image + 0.01, psf, "same"), psf, num_iter=30)


@program(picture("camera"))
def similarity(image: np.ndarray) -> Any:
    """similarity: SSIM at five blurs, and a template match"""
    from skimage import feature, filters, metrics

    sharp = image / 255
    scores = [metrics.structural_similarity(sharp, filters.gaussian(sharp, s), data_range=1) for s in range(1, 6)]
    return np.array(scores), np.array(feature.match_template(sharp, sharp[150:200, 230:290]).argmax())


@program(picture("astronaut"))
def pyramids(image: np.ndarray) -> Any:
    """pyramids: Gaussian and Laplacian, in colour"""
    from skimage import transform

    return (*transform.pyramid_gaussian(image, channel_axis=-1), *transform.pyramid_laplacian(image, channel_axis=-1))


@program(picture("hubble_deep_field", grey=True))
def measure_objects(image: np.ndarray) -> Any:
    """measurements: perimeters and Euler numbers of thousands of objects"""
    from skimage import filters, measure

    labels = measure.label(filters.gaussian(image, 1) > 0.1)
    return tuple(measure.regionprops_table(labels, properties=("area", "perimeter", "euler_number")).values())


@program(picture("brick"))
def texture(image: np.ndarray) -> Any:
    """texture: a bank of Gabor filters"""
    from skimage import filters

    patch = image[:256, :256] / 255
    responses = [filters.gabor(patch, frequency, turn * np.pi / 4) for frequency in (0.1, 0.25) for turn in range(4)]
    return np.array([np.hypot(*response).mean() for response in responses])


@program(recordings)
def delays(signals: np.ndarray) -> Any:
    """delays: between every pair of 24 signals"""
    from scipy import signal

    pairs = [(one, other) for index, one in enumerate(signals) for other in signals[:index]]
    return np.array([signal.correlate(one, other).argmax() for one, other in pairs])


def first_run(function: Callable[..., Any], given: Any) -> Any:
    cache.forget()
    return function(given)


def cases() -> Iterator[Case]:
    for name, (function, load) in PROGRAMS.items():
        if optional("photutils") or load is not star_field:
            run = functools.partial(first_run, function, load())
            yield Case(name, under_patch(run), {"unpatched": run}, tolerance=1e-9, slack=0)
