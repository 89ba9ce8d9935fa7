"""Log-sums, batches and second derivatives in mercer.torch, against finite differences and PyTorch's own."""

import numpy as np
import pytest
from problems import DOT_KERNELS, SMOOTH_KERNELS, learnable

import mercer
from mercer.kernels import (
    Chi2,
    Epanechnikov,
    Gaussian,
    Laplacian,
    Matern,
    Periodic,
    Radial,
    RationalQuadratic,
    Sentropic,
    Tophat,
)

TWICE_DIFFERENTIABLE = [
    Gaussian(0.8),
    Gaussian([0.3, 1, 2]),
    Matern([0.3, 1, 2], nu=1.5),
    Matern(0.7, nu=2.5),
    Periodic([1, 2, 3], period=0.7),
    RationalQuadratic(0.5, alpha=0.7),
    Chi2(0.7),
    Sentropic(0.9),
    2 * Matern(0.9) * Periodic(2, period=0.7) + RationalQuadratic() ** 2 + 0.5,
]


@pytest.fixture
def problem(variable, device, random):
    """A function of the points, the weights and the kernel's parameters, and tensors for them."""

    def make(name, kernel, weights="weights", batch=(), columns=()):
        arrays = [random.uniform(0.05, 1, (*batch, *shape)) for shape in [(3, 3), (4, 3), (4, *columns)]]
        parameters = learnable(kernel)

        def function(targets, sources, given, *values):
            learning = kernel._copy().set_params(**dict(zip(parameters, values, strict=True)))
            return getattr(mercer.torch, name)(targets, sources, **{weights: given}, kernel=learning, device=device)

        return function, list(map(variable, [*arrays, *parameters.values()]))

    return make


@pytest.mark.parametrize("weights", ["weights", "log_weights"])
@pytest.mark.parametrize("kernel", [k for k in SMOOTH_KERNELS if k != Epanechnikov(0.9)] + [Epanechnikov(2)], ids=str)
def test_gradcheck_of_a_log_sum(kernel, weights, torch, problem):
    assert torch.autograd.gradcheck(*problem("kernel_logsumexp", kernel, weights, columns=(2,)), fast_mode=True)


@pytest.mark.parametrize(
    "kernel", [*TWICE_DIFFERENTIABLE, Matern(0.7, nu=0.5), Laplacian(0.8), Sentropic(1, True)], ids=str
)
def test_gradcheck_where_a_plain_sum_underflows(kernel, torch, problem):
    """A far source has by far the largest weight, and yet adds nothing."""
    function, (targets, sources, log_weights, *values) = problem(
        "kernel_logsumexp", kernel * Laplacian(), "log_weights"
    )

    def with_a_far_source(targets, sources, log_weights, *values):
        far = torch.cat([sources, sources.new_full((1, 3), 1e4)])
        return function(targets, far, torch.cat([log_weights, log_weights.new_full((1,), 1000)]), *values)

    assert with_a_far_source(targets, sources, log_weights, *values).max() < 10
    assert torch.autograd.gradcheck(with_a_far_source, (targets, sources, log_weights, *values), fast_mode=True)


@pytest.mark.parametrize(
    ("name", "weights"),
    [("kernel_sum", "weights"), ("kernel_logsumexp", "weights"), ("kernel_logsumexp", "log_weights")],
)
@pytest.mark.parametrize("kernel", TWICE_DIFFERENTIABLE, ids=str)
@pytest.mark.parametrize(("batch", "columns"), [((), ()), ((2,), (2,))])
def test_gradgradcheck(kernel, name, weights, batch, columns, torch, problem):
    function, tensors = problem(name, kernel, weights, batch, columns)
    assert torch.autograd.gradcheck(function, tensors, fast_mode=True)
    # A first derivative by some parameters is itself a central difference, whose rounding a small step would magnify.
    assert torch.autograd.gradgradcheck(function, tensors, eps=1e-4, fast_mode=True)


@pytest.mark.parametrize("kernel", DOT_KERNELS, ids=str)
def test_gradgradcheck_of_dot_products(kernel, torch, problem):
    assert torch.autograd.gradgradcheck(*problem("kernel_sum", kernel, batch=(2,)), eps=1e-4, fast_mode=True)


@pytest.mark.parametrize("kernel", [Gaussian(), Matern(nu=1.5), Matern(nu=2.5)], ids=str)
def test_second_derivatives_where_targets_meet_sources(kernel, torch, variable, device, random):
    points = random.normal(size=(4, 2))

    def function(targets, sources):
        return mercer.torch.kernel_sum(targets, sources, kernel=kernel, device=device)

    assert torch.autograd.gradgradcheck(function, (variable(points), variable(points)))
    assert torch.autograd.gradgradcheck(lambda both: function(both, both), variable(points))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-4), (np.float64, 1e-9)])
@pytest.mark.parametrize("blur", [1, 0.1, 0.01, 1e-4])
@pytest.mark.parametrize("max_memory", [None, 1e6])
def test_three_derivatives_equal_pytorchs_own(blur, dtype, tolerance, max_memory, torch, variable, device, random):
    """The blurs take each way to a gradient, and the budget cuts the pairs into blocks."""
    arrays = random.uniform(size=(3, 70, 2)), 1 + random.uniform(size=(3, 80, 2)), random.normal(size=(3, 80)), blur
    arrays = [np.asarray(array, dtype) for array in arrays]

    def ours(x, y, h, scale):
        options = {"kernel": Gaussian(scale), "device": device, "max_memory": max_memory}
        return mercer.torch.kernel_logsumexp(x, y, log_weights=h, **options)

    def plain(x, y, h, scale):
        return (h[:, None] - (x[:, :, None] - y[:, None]).square().sum(dim=-1) / (2 * scale**2)).logsumexp(dim=2)

    def derivatives(function, inputs):
        results = function(*inputs)
        loss = (results * torch.linspace(-1, 2, 70).to(results)).sum() * blur**2
        for _ in range(3):
            gradients = torch.autograd.grad(loss, inputs, create_graph=True)
            yield from gradients
            loss = gradients[0].square().sum()

    expected = list(derivatives(plain, [variable(array) for array in arrays]))
    found = list(derivatives(ours, [variable(array, dtype) for array in arrays]))
    # Where one source takes nearly all the weight, higher derivatives are lost in any arithmetic's rounding.
    for our_gradient, gradient in list(zip(found, expected, strict=True))[: 12 if blur >= 0.1 else 4]:
        assert our_gradient.dtype == getattr(torch, dtype.__name__)
        assert (our_gradient - gradient).abs().max() <= tolerance * gradient.abs().max()


@pytest.mark.parametrize("far", [0, 100])
def test_weights_of_zero(far, torch, variable, device):
    """The derivative of log(w₀ k₀ + w₁ k₁) by w₁ is k₁ / (w₀ k₀) at w₁ = 0, and a sum of 0 passes nothing back."""
    targets, sources, weights = variable([[far, 0]]), variable([[0, 1], [0, 0]]), variable([[2, 0], [0, 0]])
    logs = mercer.torch.kernel_logsumexp(targets, sources, weights, device=device)
    assert logs[0, 1] == -np.inf
    logs.backward(torch.ones_like(logs))
    np.testing.assert_allclose(weights.grad.cpu(), [[0.5, 0], [np.exp(0.5) / 2, 0]], rtol=1e-9)
    np.testing.assert_allclose(targets.grad.cpu(), [[-far, 1]], atol=1e-9)

    log_weights = variable([0, -np.inf])
    mercer.torch.kernel_logsumexp(targets, sources, log_weights=log_weights, device=device).backward()
    np.testing.assert_allclose(log_weights.grad.cpu(), [1, 0], atol=1e-9)


@pytest.mark.parametrize("name", ["kernel_sum", "kernel_logsumexp"])
@pytest.mark.parametrize(
    "kernel",
    [
        Matern(nu=0.5),
        Laplacian(),
        Epanechnikov(2),
        Sentropic(root=True),
        Matern(nu=0.8),
        Radial(lambda r: np.exp(-r * r)),
    ],
    ids=lambda kernel: type(kernel).__name__,
)
def test_a_missing_second_derivative_raises_and_is_never_a_silent_zero(kernel, name, torch, problem):
    function, tensors = problem(name, Gaussian() + kernel)
    sums = function(*tensors)
    (gradient,) = torch.autograd.grad(sums.sum(), tensors[0], create_graph=True)
    for tensor in (*tensors[:3], tensors[-1]):
        with pytest.raises(RuntimeError, match=f"no second derivatives for {type(kernel).__name__}"):
            torch.autograd.grad(sums.sum() + gradient.square().sum(), tensor, retain_graph=True)


def test_a_rough_kernel_has_every_derivative_by_the_weights(torch, variable, device, random):
    points = variable(random.normal(size=(5, 2))).detach()

    def function(log_weights, points=points):
        return mercer.torch.kernel_logsumexp(points, points, log_weights=log_weights, kernel=Tophat(), device=device)

    assert torch.autograd.gradgradcheck(function, variable(random.normal(size=5)))
    with pytest.raises(ValueError, match="Tophat has no derivative"):
        function(points[:, 0], points.clone().requires_grad_())


def test_a_tabulated_kernel_says_where_its_gradient_ends(variable, device):
    logs = mercer.torch.kernel_logsumexp(variable([[0]]), variable([[1000]]), kernel=Matern(nu=0.8), device=device)
    with pytest.raises(RuntimeError, match="terms underflow in float64"):
        logs.backward()
