"""Classifies a photograph with ResNet-18 and its published weights, on NumPy arrays.

    pip install huggingface_hub safetensors pillow scikit-image
    python examples/resnet18.py [IMAGE]

The weights are timm/resnet18.a1_in1k (Ross Wightman, Apache 2.0; 47 MB). The default photograph is scikit-image's
cat (Stefan van der Walt, CC0). If PyTorch is installed, its logits are compared with ours.
"""

import importlib.util
import sys

import numpy as np

from convfast import nn

BLOCKS = [f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)]


def geometry(name, weight):
    """The stride and padding of a convolution."""
    halves = name == "conv1" or name.startswith(("layer2.0", "layer3.0", "layer4.0"))
    return 2 if halves and not name.endswith("conv2") else 1, weight.shape[-1] // 2


class ResNet18:
    """`parameters` has a weight and a bias for each convolution, and for "fc"."""

    def __init__(self, parameters):
        self.layers = {
            name: nn.Conv2d(weight, bias, *geometry(name, weight), activation="relu" if "conv1" in name else None)
            for name, (weight, bias) in parameters.items()
            if name != "fc"
        }
        weight, bias = parameters["fc"]
        self.classify = nn.Conv1d(weight[:, :, None], bias)

    def __call__(self, images):
        x = nn.max_pool2d(self.layers["conv1"](images), 3, stride=2, padding=1)
        for block in BLOCKS:
            y = self.layers[f"{block}.conv2"](self.layers[f"{block}.conv1"](x))
            shortcut = self.layers.get(f"{block}.downsample.0")
            y += shortcut(x) if shortcut else x
            x = np.maximum(y, 0, out=y)
        return self.classify(nn.avg_pool2d(x, x.shape[2:])[..., 0])[..., 0]


def torch_resnet18(images, parameters, normalise=lambda name, x: x):
    from torch.nn import functional

    def conv(name, x):
        weight, bias = parameters[name]
        return normalise(name, functional.conv2d(x, weight, bias, *geometry(name, weight)))

    x = functional.max_pool2d(conv("conv1", images).relu_(), 3, stride=2, padding=1)
    for block in BLOCKS:
        y = conv(f"{block}.conv2", conv(f"{block}.conv1", x).relu_())
        x = y.add_(conv(f"{block}.downsample.0", x) if f"{block}.downsample.0" in parameters else x).relu_()
    return functional.linear(x.mean((2, 3)), *parameters["fc"])


def convolutions(state):
    return [key.removesuffix(".weight") for key, value in state.items() if value.ndim == 4]


def batch_norm(state, name):
    """The mean, variance, gain and offset that follow a convolution."""
    norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
    return [state[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")]


def folded(state):
    """A trained batch norm only scales and shifts each channel, which its convolution can do."""
    parameters = {"fc": (state["fc.weight"], state["fc.bias"])}
    for name in convolutions(state):
        mean, variance, gain, offset = batch_norm(state, name)
        scale = gain / np.sqrt(variance + 1e-5)
        parameters[name] = state[f"{name}.weight"] * scale[:, None, None, None], offset - mean * scale
    return parameters


def torch_logits(images, state):
    """With nothing folded."""
    import torch

    state = {key: torch.tensor(value) for key, value in state.items()}
    parameters = {name: (state[f"{name}.weight"], state.get(f"{name}.bias")) for name in [*convolutions(state), "fc"]}
    return torch_resnet18(
        torch.tensor(images), parameters, lambda name, x: torch.nn.functional.batch_norm(x, *batch_norm(state, name))
    ).numpy()


def photograph():
    """1×3×224×224, scaled as in training."""
    from PIL import Image, ImageOps
    from skimage import data

    image = ImageOps.exif_transpose(Image.open(sys.argv[1])) if len(sys.argv) > 1 else Image.fromarray(data.chelsea())
    pixels = np.asarray(ImageOps.fit(image.convert("RGB"), (224, 224))) / 255
    return ((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32).transpose(2, 0, 1)[None]


def main():
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    images, state = photograph(), load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    logits = ResNet18(folded(state))(images)[0]
    odds = np.exp(logits - logits.max())
    for index in np.argsort(-logits)[:5]:
        print(f"{odds[index] / odds.sum():6.1%}  ImageNet class {index}")
    if importlib.util.find_spec("torch"):
        print(f"The logits differ from PyTorch's by at most {np.abs(logits - torch_logits(images, state)).max():.1e}.")


if __name__ == "__main__":
    main()
