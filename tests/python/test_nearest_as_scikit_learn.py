"""scikit-learn's own tests of NearestNeighbors, with ours swapped in. docs/scikit-learn.md explains each exception."""

import numpy as np
import pytest
import sklearn.neighbors
from borrowed_tests import borrowed_tests, expect_failures

import mercer

EXCEPTIONS = {
    r"test_unsupervised_inputs\[.*KNeighbors": "scikit-learn's estimators take no fitted search of ours in place of X",
    "test_precomputed_sparse_invalid": "a sparse graph need not hold each row as its own neighbour",
    "test_k_and_radius_neighbors_duplicates": "ties go to the lower index",
}


@pytest.fixture(autouse=True)
def _expect_the_exceptions(request, default_device):
    expect_failures(request, EXCEPTIONS)


@pytest.fixture
def global_dtype():
    return np.float64


BORROWED = borrowed_tests({"NearestNeighbors": mercer.NearestNeighbors}, sklearn.neighbors, ["test_neighbors"])
# These are slow, and would compare our answers with themselves: they switch between two of scikit-learn's engines.
del BORROWED["test_neighbors__test_kneighbors_brute_backend"]
del BORROWED["test_neighbors__test_radius_neighbors_brute_backend"]
globals().update(BORROWED)


def test_the_borrowed_tests_are_many_and_see_our_class():
    assert len(BORROWED) > 18
    seen = BORROWED["test_neighbors__test_callable_metric"].__globals__["neighbors"].NearestNeighbors
    assert seen is mercer.NearestNeighbors is not sklearn.neighbors.NearestNeighbors
