import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from problems import DOT_KERNELS, SMOOTH_KERNELS, learnable
from reference import assert_sum_is_accurate

import mercer
from mercer.kernels import Absdiff, Gaussian, Matern, Periodic, Polynomial, Sentropic, Tophat


def numpy_of(tensor):
    return tensor.detach().cpu().numpy()


def test_pytorch_is_imported_only_on_demand(run_python):
    script = """
        import sys, mercer
        mercer.kernel_sum([[0]], [[0]])
        print("torch" in sys.modules)
        sys.modules["torch"] = None
        try:
            mercer.torch
        except ImportError as error:
            print(error)
    """
    assert run_python(script).splitlines() == ["False", "mercer.torch needs PyTorch: pip install torch"]


@pytest.mark.parametrize("columns", [(), (2,)])
@pytest.mark.parametrize("kernel", SMOOTH_KERNELS + DOT_KERNELS, ids=str)
def test_gradcheck_by_points_and_weights(kernel, columns, torch, variable, device, random):
    arrays = random.uniform(0.05, 1, (4, 3)), random.uniform(0.05, 1, (5, 3)), random.normal(size=(5, *columns))

    def function(*tensors):
        return mercer.torch.kernel_sum(*tensors, kernel=kernel, device=device)

    tensors = list(map(variable, arrays))
    assert_sum_is_accurate(numpy_of(function(*tensors)), kernel, *arrays)
    assert torch.autograd.gradcheck(function, tensors)


@pytest.mark.parametrize("kernel", [*SMOOTH_KERNELS, *DOT_KERNELS[1:]], ids=str)
def test_gradcheck_by_the_kernel_too(kernel, torch, variable, device, random):
    arrays = random.uniform(0.05, 1, (4, 3)), random.uniform(0.05, 1, (5, 3)), random.normal(size=(5, 2))
    parameters = learnable(kernel)

    def function(targets, sources, weights, *values):
        learning = kernel._copy().set_params(**dict(zip(parameters, values, strict=True)))
        return mercer.torch.kernel_sum(targets, sources, weights, kernel=learning, device=device)

    tensors = list(map(variable, [*arrays, *parameters.values()]))
    assert_sum_is_accurate(numpy_of(function(*tensors)), kernel, *arrays)
    assert torch.autograd.gradcheck(function, tensors)


@pytest.mark.parametrize("family", [Gaussian, Matern, Periodic, lambda scale: Matern(scale, nu=0.5)])
def test_targets_that_are_the_sources(family, torch, variable, device, random):
    def function(points, scale):
        return mercer.torch.kernel_sum(points, points, kernel=family(scale), device=device)

    assert torch.autograd.gradcheck(function, (variable(random.normal(size=(5, 2))), variable([1.3])))


@pytest.mark.parametrize("root", [False, True])
def test_empty_bins_count_in_the_derivative_by_the_scale(root, torch, variable, device):
    targets, sources = variable([[0, 0.4, 0.6], [0.5, 0.5, 0]]).detach(), variable([[0.1, 0, 0.9]]).detach()

    def function(scale):
        return mercer.torch.kernel_sum(targets, sources, kernel=Sentropic(scale, root), device=device)

    expected = reference.kernel_matrix(Sentropic(2, root), numpy_of(targets), numpy_of(sources))[:, 0]
    assert_allclose(numpy_of(function(variable(2))), expected, rtol=1e-12)
    assert torch.autograd.gradcheck(function, variable(2))


@pytest.mark.parametrize("family", [Gaussian, Periodic])
def test_float32_far_from_the_origin(family, torch, variable, device, random):
    points = (1000 + random.normal(size=(200, 2))).astype(np.float32)
    tensor, scale = variable(points, np.float32), variable(0.5, np.float32)
    sums = mercer.torch.kernel_sum(tensor, tensor, kernel=family(scale), device=device)
    sums.sum().backward()
    assert sums.dtype == tensor.grad.dtype == scale.grad.dtype == torch.float32
    assert_sum_is_accurate(numpy_of(sums), family(0.5), points, points, np.ones(200))
    above, below = (reference.kernel_matrix(family(0.5 + step), points, points).sum() for step in (1e-6, -1e-6))
    assert_allclose(scale.grad.item(), (above - below) / 2e-6, rtol=1e-4)


def test_the_scale_may_stay_on_the_host(torch, variable, device):
    scale = torch.tensor(2.0, requires_grad=True)
    mercer.torch.kernel_sum(variable([[0]]), variable([[2]]), kernel=Gaussian(scale), device=device).backward()
    assert_allclose(scale.grad.item(), np.exp(-0.5) / 2, rtol=1e-6)


@pytest.mark.parametrize("family", [Tophat, Absdiff])
def test_rough_kernels_are_differentiable_in_the_weights_only(family, torch, variable, device, random):
    points, weights = variable(random.normal(size=(5, 2))), variable(random.normal(size=5))

    def function(weights, factor, points=points.detach(), scale=1.0):  # noqa: B008
        return mercer.torch.kernel_sum(points, points, weights, kernel=factor * family(scale), device=device)

    assert torch.autograd.gradcheck(function, (weights, variable(2)))
    for wanted in ({"points": points}, {"scale": variable(1)}):
        with pytest.raises(ValueError, match=f"{family.__name__} has no derivative"):
            function(weights, 2, **wanted)


def test_bad_input_is_named(torch):
    points, value = torch.ones(3, 2), torch.tensor(1.0, requires_grad=True)
    for targets, kernel, message in [
        (points.numpy(), Gaussian(), r"torch\.as_tensor\(targets\)"),
        (points[0], Periodic(value), "targets has shape"),
        (torch.ones(3, 4), Periodic(value), "4 and 2 features"),
        (points, Periodic(torch.ones(3)), "features"),
        (points, Gaussian(-value), "scale"),
        (points, -value * Gaussian(), "positive"),
        (-points, Sentropic(value), "negative"),
        (points, Polynomial(coef0=value), "coef0 must be a number"),
    ]:
        with pytest.raises(ValueError, match=message):
            mercer.torch.kernel_sum(targets, points, kernel=kernel)
    with pytest.raises(ValueError, match=r"mercer\.torch"):
        mercer.kernel_sum(points, points, kernel=Gaussian(value))
