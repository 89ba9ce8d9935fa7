"""The net group's peers on the GPU, in full float32. Each moves the rows to the GPU, and returns the call to time."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.special
from numpy.typing import NDArray

RATE = 0.002
Arrays = list[NDArray[Any]]
"""The hidden layer's weights and biases, and the output layer's."""


class Problem(NamedTuple):
    X: NDArray[Any]
    """Of shape (steps, batch, features)."""
    y: NDArray[Any]
    start: Arrays
    epochs: int


def probabilities(arrays: Arrays, X: NDArray[Any]) -> NDArray[Any]:
    """In float64."""
    hidden = np.tanh(X.astype(float) @ arrays[0] + arrays[1])
    return np.asarray(scipy.special.softmax(hidden @ arrays[2] + arrays[3], axis=1))


def jax_scan(problem: Problem) -> Callable[[], Arrays]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_default_matmul_precision", "highest")

    def loss(arrays: Any, x: Any, y: Any) -> Any:
        logs = jax.nn.log_softmax(jnp.tanh(x @ arrays[0] + arrays[1]) @ arrays[2] + arrays[3])
        return -jnp.take_along_axis(logs, y[:, None], axis=1).mean()

    def step(arrays: Any, batch: Any) -> Any:
        return [array - RATE * slope for array, slope in zip(arrays, jax.grad(loss)(arrays, *batch), strict=True)], None

    epoch = jax.jit(lambda arrays, X, y: jax.lax.scan(step, arrays, (X, y), unroll=10)[0])
    X, y = jnp.asarray(problem.X), jnp.asarray(problem.y)
    start = [jnp.asarray(array) for array in problem.start]
    jax.block_until_ready(epoch(start, X, y))  # It compiles here, which would pass for a call too slow to repeat.

    def fit() -> Arrays:
        arrays = start
        for _ in range(problem.epochs):
            arrays = epoch(arrays, X, y)
        return [np.asarray(array) for array in arrays]

    return fit


def _logits(arrays: Any, x: Any) -> Any:
    return arrays[3].addmm(arrays[1].addmm(x, arrays[0]).tanh_(), arrays[2])


def torch_graph(problem: Problem) -> Callable[[], Arrays]:
    """One graph of a hundred steps, replayed over each hundred batches."""
    import torch

    length = 100
    arrays = [torch.tensor(array, device="cuda", requires_grad=True) for array in problem.start]
    optimizer = torch.optim.SGD(arrays, RATE, fused=True)
    all_X, all_y = torch.from_numpy(problem.X).cuda(), torch.from_numpy(problem.y).cuda()
    X, y = all_X[:length].clone(), all_y[:length].clone()

    def steps() -> None:
        for i in range(length):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(_logits(arrays, X[i]), y[i]).backward()
            optimizer.step()

    with torch.cuda.stream(torch.cuda.Stream()):
        steps()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        steps()

    def fit() -> Arrays:
        for array, first in zip(arrays, problem.start, strict=True):
            array.detach().copy_(torch.from_numpy(first))
        for first_step in [*range(0, len(problem.X), length)] * problem.epochs:
            X.copy_(all_X[first_step : first_step + length])
            y.copy_(all_y[first_step : first_step + length])
            graph.replay()
        return [array.detach().cpu().numpy() for array in arrays]

    return fit


def torch_probabilities(arrays: Arrays) -> Callable[[Any], Any]:
    import torch

    tensors = [torch.tensor(array, device="cuda") for array in arrays]
    return lambda X: _logits(tensors, X).softmax(dim=1)


def on_gpu(function: Callable[[Any], Any], X: NDArray[Any]) -> Callable[[], Any]:
    """Moves the rows now. The call waits for the GPU."""
    import torch

    rows = torch.from_numpy(X).cuda()

    def call() -> Any:
        result = function(rows)
        torch.cuda.synchronize()
        return result

    return call
