"""The peers of the gp group. Each starts from host arrays, and returns the posterior mean at the test rows."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
from gp_data import Problem
from numpy.typing import NDArray
from timing import timed


def torch_cholesky(problem: Problem, scale: float, noise: float) -> NDArray[Any]:
    """In float64, on the GPU."""
    import torch

    X, y, X_test = (torch.as_tensor(array, device="cuda").double() for array in problem[:3])

    def gram(a: Any) -> Any:
        return torch.cdist(a, X).square_().mul_(-0.5 / scale**2).exp_()

    K = gram(X)
    K.diagonal().add_(noise)
    return np.asarray((gram(X_test) @ torch.cholesky_solve(y[:, None], torch.linalg.cholesky(K)))[:, 0].cpu())


def _gpytorch_model(problem: Problem, learns: bool) -> Any:
    import gpytorch
    import torch

    class Model(gpytorch.models.ExactGP):  # type: ignore[misc]
        def __init__(self) -> None:
            X, y = (torch.as_tensor(array, device="cuda").float() for array in problem[:2])
            super().__init__(X, y, gpytorch.likelihoods.GaussianLikelihood())
            kernel = gpytorch.kernels.keops.RBFKernel(ard_num_dims=X.shape[1] if learns else None)
            self.kernel = gpytorch.kernels.ScaleKernel(kernel) if learns else kernel

        def forward(self, x: Any) -> Any:
            return gpytorch.distributions.MultivariateNormal(torch.zeros_like(x[:, 0]), self.kernel(x))

    return Model().cuda()


def _gpytorch_mean(model: Any, problem: Problem, tol: float, rank: int) -> NDArray[Any]:
    import torch
    from gpytorch import settings

    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        for setting in (
            torch.no_grad(),
            settings.skip_posterior_variances(),
            settings.eval_cg_tolerance(tol),
            settings.max_preconditioner_size(rank),
            settings.max_cg_iterations(3000),
        ):
            stack.enter_context(setting)
        return np.asarray(model.eval()(torch.as_tensor(problem.X_test, device="cuda")).mean.cpu())


def gpytorch_fixed(problem: Problem, scale: float, noise: float, rank: int) -> NDArray[Any]:
    """Conjugate gradients over KeOps, with a preconditioner of this rank."""
    model = _gpytorch_model(problem, learns=False)
    model.kernel.lengthscale, model.likelihood.noise = scale, noise
    return _gpytorch_mean(model, problem, 1e-4, rank)


def gpytorch_learning(problem: Problem, steps: int) -> Iterator[tuple[float, NDArray[Any]]]:
    """Adam at a rate of 0.1, as GPyTorch's manual has it, from where Mercer starts.

    After every `steps` more, it yields the mean and the seconds that a run which ended there would have taken.
    """
    import gpytorch
    import torch

    model = _gpytorch_model(problem, learns=True)
    model.kernel.outputscale, model.kernel.base_kernel.lengthscale, model.likelihood.noise = 1.0, 1.0, 0.1
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)

    def train() -> None:
        model.train()
        for _ in range(steps):
            optimizer.zero_grad()
            (-likelihood(model(*model.train_inputs), model.train_targets)).backward()
            optimizer.step()
        torch.cuda.synchronize()

    training = 0.0
    while True:
        training += timed(train)[1]
        mean, predicting = timed(lambda: _gpytorch_mean(model, problem, 1e-2, 100))
        yield training + predicting, mean


def scikit_learn_fixed(problem: Problem, scale: float, noise: float) -> NDArray[Any]:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    model = GaussianProcessRegressor(kernels.RBF(scale), alpha=noise, optimizer=None)
    return np.asarray(model.fit(problem.X, problem.y).predict(problem.X_test))


def scikit_learn_learnt(problem: Problem) -> NDArray[Any]:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(problem.X.shape[1])) + kernels.WhiteKernel(0.1)
    return np.asarray(GaussianProcessRegressor(kernel).fit(problem.X, problem.y).predict(problem.X_test))
