"""scikit-learn's own tests of its SVMs, with our classes swapped in. docs/scikit-learn.md explains each exception."""

import re

import pytest
import sklearn.svm
from borrowed_tests import borrowed_tests, expect_failures
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer

OURS = {name: getattr(mercer, name) for name in ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]}
EXCEPTIONS = {  # By a pattern for the test's name and parameters.
    r"test_bad_input\b": "a model fitted on dense rows takes sparse ones",
    r"test_svr_errors\b": "a callable kernel's wrong shape is an error in fit already",
    r"test_svc_nonfinite_params\b": "the error names the input, before any fit",
    r"test_negative_weight_equal_coeffs\b.*label-2-NuSVR": "it compares beyond tol",
    r"test_probability_raises_futurewarning|probA_probB_deprecated": "probabilities are not deprecated",
    r"\(\)-check_sample_weight_equivalence_on_(dense|sparse)_data": "scikit-learn's own SVMs fail it",
    r"NuSVC\(\)-check_class_weight_classifiers": "scikit-learn's own NuSVC fails it",
}

pytestmark = [
    pytest.mark.usefixtures("default_device"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


@pytest.fixture(autouse=True)
def _expect_the_exceptions(request):
    if re.search(r"test_custom_kernel_not_array_input\b.*SVR", request.node.name):
        pytest.skip("it compares a weight vector's answers with a kernel sum's to the bit")
    expect_failures(request, EXCEPTIONS)


BORROWED = borrowed_tests(OURS)
globals().update(BORROWED)


def test_the_borrowed_tests_are_many_and_see_our_classes():
    assert len(BORROWED) > 40
    assert BORROWED["test_svm__test_svr"].__globals__["svm"].SVR is mercer.SVR
    assert sklearn.svm.SVR is not mercer.SVR


SEARCHES = [search(Cs=[1, 10], gammas=[0.1], cv=2, tol=1e-12) for search in (mercer.SVCCV, mercer.SVRCV)]


@parametrize_with_checks([*(kind() for kind in OURS.values()), *SEARCHES])
def test_estimator_checks(estimator, check):
    check(clone(estimator))
