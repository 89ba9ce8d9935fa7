"""scikit-learn's own tests of the classifier, with ours swapped in. docs/scikit-learn.md explains each exception."""

import pytest
import sklearn.gaussian_process
from borrowed_tests import borrowed_tests, expect_failures
from sklearn.base import clone
from sklearn.gaussian_process.kernels import RBF
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer

EXCEPTIONS = {
    r"test_lml_without_cloning_kernel\[.*kernel[^1]": "log_marginal_likelihood never changes kernel_",
    "test_warning_bounds": "the ConvergenceWarning has other words, and none is given for a scale that grows",
}

pytestmark = pytest.mark.filterwarnings("ignore:.* ended at its bound", "ignore:the model gives nearly every input")


@pytest.fixture(autouse=True)
def _expect_the_exceptions(request, default_device):
    expect_failures(request, EXCEPTIONS)


OURS = {"GaussianProcessClassifier": mercer.GaussianProcessClassifier}
BORROWED = borrowed_tests(OURS, sklearn.gaussian_process, ["test_gpc"])
# scikit-learn expects this one to fail: its finite differences, with a step of 1e-9, are mostly rounding.
del BORROWED["test_gpc__test_lml_gradient"]
globals().update(BORROWED)


def test_the_borrowed_tests_are_many_and_see_our_class():
    assert len(BORROWED) > 12
    seen = BORROWED["test_gpc__test_multi_class"].__globals__["GaussianProcessClassifier"]
    assert seen is mercer.GaussianProcessClassifier is not sklearn.gaussian_process.GaussianProcessClassifier


@pytest.mark.filterwarnings("ignore:the search for the kernel")  # On so few rows, CG's gradients are mostly noise.
@parametrize_with_checks([mercer.GaussianProcessClassifier(), mercer.GaussianProcessClassifier(RBF(), solver="cg")])
def test_estimator_checks(estimator, check):
    check(clone(estimator))
