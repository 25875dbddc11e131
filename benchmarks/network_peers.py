"""The peers of a layer or a network: PyTorch in both its layouts, and ONNX Runtime with constant weights."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from benchmarks.data import torch
from benchmarks.harness import Call, optional

onnx, onnxruntime = optional("onnx"), optional("onnxruntime")


def in_channels_last(tensors: Iterable[Any]) -> list[Any]:
    """PyTorch's own faster layout, where it has one."""
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    return [tensor.contiguous(memory_format=formats.get(tensor.ndim, torch.contiguous_format)) for tensor in tensors]


def onnx_session(function: Callable[[Any], Any], x: np.ndarray) -> Any:
    """The function's graph, as PyTorch traces it, with all of ONNX Runtime's optimisations."""

    class Traced(torch.nn.Module):
        def forward(self, x: Any) -> Any:
            return function(x)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # this exporter is deprecated, but the newer one needs a further package
        torch.onnx.export(Traced(), (torch.from_numpy(x),), model := io.BytesIO(), input_names=["x"], dynamo=False)
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it spins through the next one's turn
    return onnxruntime.InferenceSession(model.getvalue(), options, providers=["CPUExecutionProvider"])


def network_peers(
    network: Callable[[Any, Any], Any],
    x: np.ndarray,
    parameters: Mapping[str, Iterable[np.ndarray]],
    channels_last: bool = False,
) -> dict[str, Call]:
    """`network` takes tensors for x and the parameters, which have their channels first.

    Each peer is given its input in its own layout. With `channels_last`, its result is viewed in that order.
    """
    if not torch:
        return {}

    def viewed(y: Any) -> Any:
        return y.transpose(0, *range(2, y.ndim), 1) if channels_last else y

    def bound(arranged: Callable[[Any], list[Any]]) -> Call:
        tensors = {name: arranged(map(torch.from_numpy, arrays)) for name, arrays in parameters.items()}
        (given,) = arranged([torch.from_numpy(x)])
        if channels_last:
            return lambda: network(given, tensors).movedim(1, -1)
        return lambda: network(given, tensors)

    peers = {"PyTorch": bound(list)}
    if x.ndim > 3:
        peers["PyTorch channels_last"] = bound(in_channels_last)
    if onnx and onnxruntime and x.dtype == np.float32:
        constants = {name: list(map(torch.from_numpy, arrays)) for name, arrays in parameters.items()}
        session = onnx_session(lambda given: network(given, constants), x)
        peers["ONNX Runtime"] = lambda: viewed(session.run(None, {"x": x})[0])
    return peers
