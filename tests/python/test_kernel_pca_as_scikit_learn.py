"""scikit-learn's own tests of KernelPCA, with ours swapped in. docs/scikit-learn.md explains each exception."""

import re

import pytest
import sklearn.decomposition
from borrowed_tests import borrowed_tests
from sklearn.base import clone
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer

EXCEPTIONS = r"test_kernel_pca_invalid_parameters|test_precomputed_kernel_not_psd"

pytestmark = [
    pytest.mark.usefixtures("default_device"),
    pytest.mark.filterwarnings("ignore:Maximum number of iteration reached"),  # Of their Perceptron.
]


@pytest.fixture(autouse=True)
def _expect_the_exceptions(request):
    if re.search(EXCEPTIONS, request.node.name):
        reason = "the ValueError has other words"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))


BORROWED = borrowed_tests({"KernelPCA": mercer.KernelPCA}, sklearn.decomposition, ["test_kernel_pca"])
globals().update(BORROWED)


def test_the_borrowed_tests_are_many_and_see_our_class():
    assert len(BORROWED) > 20
    assert BORROWED["test_kernel_pca__test_nested_circles"].__globals__["KernelPCA"] is mercer.KernelPCA
    assert sklearn.decomposition.KernelPCA is not mercer.KernelPCA


@parametrize_with_checks(
    [
        mercer.KernelPCA(),
        mercer.KernelPCA(2, kernel="rbf", fit_inverse_transform=True),
        mercer.KernelPCA(2, kernel="precomputed"),
    ]
)
def test_estimator_checks(estimator, check):
    if estimator.kernel == "precomputed" and "check_estimators_nan_inf" in repr(check):
        pytest.skip("its matrix has the wrong width too, which is reported first")
    check(clone(estimator))


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_the_checks_of_named_output(check):
    check("KernelPCA", mercer.KernelPCA(2))
