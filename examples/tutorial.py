"""Draws the pictures of docs/tutorial.md: `python examples/tutorial.py [FOLDER]`."""

import numpy as np
from pictures import save, shrunk
from PIL import Image, ImageDraw, ImageFont
from skimage import data

import convfast as cf
from convfast.cli.kernel_choice import choose
from convfast.cli.sheet import arrange, kernel_tiles, pool_tiles

CELL, GAP, MARGIN = 40, 56, 12
FONT = ImageFont.load_default(16)
INK, LINE, MARK = "#1f2328", "#b8bec6", "#0a7d34"


def grid(values, caption, mark=None, padding=0):
    """Numbers in shaded cells. `mark` is the (top, left, rows, columns) of a window to outline."""
    values = np.asarray(values)
    rows, columns = values.shape
    width = max(columns * CELL, int(FONT.getlength(caption))) + 2 * MARGIN
    image = Image.new("RGB", (width, rows * CELL + 2 * MARGIN + 24), "white")
    draw, start = ImageDraw.Draw(image), (width - columns * CELL) // 2

    def box(top, left, height=1, length=1):
        return start + left * CELL, MARGIN + top * CELL, start + (left + length) * CELL, MARGIN + (top + height) * CELL

    for (row, column), value in np.ndenumerate(values):
        tint = np.array((255, 185, 140) if value > 0 else (150, 190, 255))
        shade = tuple(np.rint(255 - (255 - tint) * abs(value) / np.abs(values).max()).astype(int))
        is_padding = min(row, column, rows - 1 - row, columns - 1 - column) < padding
        left, top, *_ = corners = box(row, column)
        draw.rectangle(corners, "#e8eaed" if is_padding else shade, LINE)
        draw.text((left + CELL / 2, top + CELL / 2), f"{value + 0:g}", INK, FONT, anchor="mm")
    if mark:
        draw.rectangle(box(*mark), outline=MARK, width=3)
    draw.text((width / 2, image.height - MARGIN), caption, INK, FONT, anchor="ms")
    return image


def side_by_side(*images):
    height = max(image.height for image in images)
    figure = Image.new("RGB", (sum(image.width + GAP for image in images) - GAP, height), "white")
    left = 0
    for image in images:
        figure.paste(image, (left, (height - image.height) // 2))
        left += image.width + GAP
    return figure


def edge():
    image, kernel = np.tile([10, 10, 10, 0, 0, 0], (6, 1)), cf.kernels.get("vertical_edge")
    result = cf.correlate(image, kernel, padding="valid")
    return side_by_side(
        grid(image, "image", (0, 1, 3, 3)), grid(kernel, "kernel"), grid(result, "result", (0, 1, 1, 1))
    )


def flip():
    a, b = np.array([[1, 4, 1], [2, 5, 3]]), np.array([[1, 1], [1, -1]])
    results = [grid(each(a, b, padding="full"), f"{each.__name__}(a, b)") for each in (cf.convolve, cf.correlate)]
    return side_by_side(grid(a, "a"), grid(b, "b"), *results)


def stride():
    x = np.arange(1, 26).reshape(5, 5)
    result = cf.correlate(x, np.ones((3, 3)), padding=1, stride=2)
    return side_by_side(grid(np.pad(x, 1), "x, padded by 1", (0, 2, 3, 3), 1), grid(result, "stride 2", (0, 1, 1, 1)))


def curve():
    kernel = cf.kernels.get("curve")
    stroke = kernel > 0
    scene = np.hstack([stroke[:, ::-1], stroke.T, stroke, stroke[::-1]])
    match = cf.correlate(scene, kernel)
    tiles = [("four strokes", scene), ("the response", match)]
    return arrange([(label, Image.fromarray(np.uint8(255 * pixels))) for label, pixels in tiles], 336, 2)


def strip(tiles, size):
    return arrange([(label, Image.fromarray(pixels)) for label, pixels in tiles.items()], size, len(tiles))


def photographs():
    coffee, cat = shrunk(data.coffee(), 300), shrunk(data.chelsea(), 300)
    names = ["identity", "gaussian:3", "sharpen", "emboss", "sobel_x", "laplacian_of_gaussian:1.5"]
    save(arrange(kernel_tiles(coffee, [choose(name)[0] for name in names]), 300, 3), "tutorial-kernels.jpg")

    camera = shrunk(data.camera(), 220)
    edges = cf.filter_bank(camera.array, cf.kernels.compass(), border="symmetric")
    tiles = dict(zip(cf.kernels.compass(), edges.clip(0, 255).astype(np.uint8))) | {"original": camera.array}
    order = ["top_left", "top", "top_right", "left", "original", "right", "bottom_left", "bottom", "bottom_right"]
    save(arrange([(name, Image.fromarray(tiles[name])) for name in order], 220, 3), "tutorial-compass.jpg")

    save(arrange([("original", Image.fromarray(camera.array)), *pool_tiles(camera)], 220, 4), "tutorial-pools.jpg")

    specks = np.random.default_rng(0).choice([0, 255, -1], camera.array.shape, p=[0.04, 0.04, 0.92])
    noisy = np.where(specks < 0, camera.array, specks).astype(np.uint8)
    tiles = {"8% of specks": noisy, "mean of 3x3": cf.mean_filter(noisy, 3, dtype=np.uint8)}
    save(strip(tiles | {"median of 3x3": cf.median_filter(noisy, 3)}, 220), "tutorial-median.png")

    sky, disk = data.hubble_deep_field()[:300, :300, 1], cf.kernels.disk(4)
    tiles = {"original": sky, "opening": cf.opening(sky, disk), "top hat": cf.top_hat(sky, disk)}
    save(strip(tiles, 300), "tutorial-opening.jpg")

    blurs = [
        (f"axes={axes}", cf.gaussian_filter(cat.array, 3, axes=axes, dtype=np.uint8)) for axes in [(0, 1), (0, 1, 2)]
    ]
    tiles = [(label, Image.fromarray(pixels)) for label, pixels in [("original", cat.array), *blurs]]
    save(arrange(tiles, 300, 3), "tutorial-axes.jpg")


if __name__ == "__main__":
    for draw_figure in edge, flip, stride, curve:
        save(draw_figure(), f"tutorial-{draw_figure.__name__}.png")
    photographs()
