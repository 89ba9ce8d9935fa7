"""scikit-learn's own tests of its linear SVMs, with ours swapped in. docs/scikit-learn.md explains each exception."""

import pytest
import sklearn.svm
from borrowed_tests import borrowed_tests, expect_failures
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer

OURS = {"LinearSVC": mercer.LinearSVC, "LinearSVR": mercer.LinearSVR}
EXCEPTIONS = {  # By a pattern for the test's name and parameters.
    r"crammer_singer": "it is refused",
    r"test_linear_svm_convergence_warnings": "the warning does not name LIBLINEAR",
}

pytestmark = [
    pytest.mark.usefixtures("default_device"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


@pytest.fixture(autouse=True)
def _expect_the_exceptions(request):
    expect_failures(request, EXCEPTIONS)


BORROWED = borrowed_tests(OURS)
globals().update(BORROWED)


def test_the_borrowed_tests_are_many_and_see_our_classes():
    assert len(BORROWED) > 20
    assert BORROWED["test_svm__test_linearsvr"].__globals__["svm"].LinearSVR is mercer.LinearSVR
    assert sklearn.svm.LinearSVR is not mercer.LinearSVR


@parametrize_with_checks([mercer.LinearSVC(), mercer.LinearSVR()])
def test_estimator_checks(estimator, check):
    """Weights and repeated rows must agree to seven digits there, which the default `tol` does not ask for."""
    compares_weights = "sample_weight_equivalence" in repr(check)
    check(clone(estimator).set_params(tol=1e-15) if compares_weights else clone(estimator))
