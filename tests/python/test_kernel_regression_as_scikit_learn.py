"""scikit-learn's own tests of GP regression and kernel ridge, with ours swapped in.

docs/scikit-learn.md explains each exception.
"""

import pytest
import sklearn.gaussian_process
import sklearn.kernel_ridge
from borrowed_tests import borrowed_tests, expect_failures

import mercer

EXCEPTIONS = {
    r"test_lml_without_cloning_kernel\[.*kernel[^1]": "log_marginal_likelihood never changes kernel_",
    "test_warning_bounds": "the ConvergenceWarning has other words, and none is given for a scale that grows",
}

pytestmark = [
    pytest.mark.usefixtures("default_device"),
    pytest.mark.filterwarnings("ignore:.* ended at its bound", "ignore:the model gives one value"),
]


@pytest.fixture(autouse=True)
def _expect_the_exceptions(request):
    expect_failures(request, EXCEPTIONS)


BORROWED = borrowed_tests(
    {"GaussianProcessRegressor": mercer.GaussianProcessRegressor}, sklearn.gaussian_process, ["test_gpr"]
) | borrowed_tests({"KernelRidge": mercer.KernelRidge}, sklearn.kernel_ridge, ["test_kernel_ridge"])
# scikit-learn expects this one to fail: its finite differences, with a step of 1e-9, are mostly rounding.
del BORROWED["test_gpr__test_lml_gradient"]
globals().update(BORROWED)


def test_the_borrowed_tests_are_many_and_see_our_classes():
    assert len(BORROWED) > 35
    assert BORROWED["test_gpr__test_prior"].__globals__["GaussianProcessRegressor"] is mercer.GaussianProcessRegressor
    assert BORROWED["test_kernel_ridge__test_kernel_ridge"].__globals__["KernelRidge"] is mercer.KernelRidge
