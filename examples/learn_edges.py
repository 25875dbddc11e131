"""A random 3×3 filter learns to become an edge detector, by gradient descent on a photograph.

    python examples/learn_edges.py [FOLDER]

It is shown only the edges that it should find. The photograph is scikit-image's camera (Lav Varshney, CC0).
"""

import numpy as np
from matplotlib.figure import Figure
from pictures import docs_folder
from skimage import data

from convfast import kernels, nn

STEPS_SHOWN = (0, 20, 60, 400)
RATE, MOMENTUM = 0.15, 0.97


def train(x, wanted):
    """The step, weights, result and mean squared error, at each of the steps shown."""
    weight, velocity = np.random.default_rng(0).normal(0, 0.5, (1, 1, 3, 3)), 0
    for step in range(STEPS_SHOWN[-1] + 1):
        y = nn.conv2d(x, weight)
        error = y - wanted
        if step in STEPS_SHOWN:
            yield step, weight[0, 0], y[0], np.mean(error**2)
        _, dweight, _ = nn.conv2d_backward(2 * error / error.size, x, weight, input_grad=False)
        velocity = MOMENTUM * velocity - RATE * dweight
        weight = weight + velocity


def main():
    x = nn.avg_pool2d(data.camera()[None], 2)
    x = (x - x.mean()) / x.std()
    wanted = nn.conv2d(x, kernels.get("sobel_x")[None, None])
    figure = Figure((8, 4.2), layout="constrained")
    for (above, below), (step, weight, y, loss) in zip(figure.subplots(2, len(STEPS_SHOWN)).T, train(x, wanted)):
        print(f"step {step:3}: mean squared error {loss:.1e}")
        above.set_title(f"step {step}")
        above.imshow(weight, "RdBu_r", vmin=-3, vmax=3)
        for (row, column), value in np.ndenumerate(weight):
            above.text(column, row, f"{round(value, 1) + 0:.1f}", ha="center", va="center")
        below.imshow(y, "gray", vmin=-4, vmax=4)
        above.set_axis_off()
        below.set_axis_off()
    print(weight.round(2) + 0)
    figure.savefig(docs_folder() / "images" / "learn-edges.jpg", dpi=100, pil_kwargs={"quality": 85})


if __name__ == "__main__":
    main()
