"""Plain requests that lie at the edge of a method."""

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose

import mercer


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("size", [1, 1e-3])
@pytest.mark.parametrize(("count", "allowed"), [(5, 1e-3), (30, 5e-3)])
def test_draws_from_a_process_that_knows_a_line_exactly(count, allowed, size, device):
    """With 30 rows the system is singular but for its rounding, which sets the spread."""
    x, new = np.linspace(0, 1, count)[:, None], np.linspace(0, 1, 50)[:, None]
    model = mercer.GaussianProcessRegressor(normalize_y=size != 1, device=device).fit(x, size * (2 * x[:, 0] + 1))
    assert_allclose(model.sample_y(new, 20) / size, np.repeat(2 * new + 1, 20, axis=1), atol=allowed)


@pytest.mark.parametrize("bandwidth", [None, 3, 8])
@pytest.mark.parametrize("noise", [0.01, 0.1])
def test_bin_seeding_finds_clusters_in_many_dimensions(noise, bandwidth, random, device):
    """The estimated bandwidth gives each row its own cell. A wide one puts both clusters far out in one."""
    X = np.repeat([-1, 1], 50)[:, None] + noise * random.normal(size=(100, 200))
    model = mercer.MeanShift(bandwidth=bandwidth, bin_seeding=True, device=device).fit(X)
    assert_allclose(model.cluster_centers_, sklearn.cluster.MeanShift(bandwidth=bandwidth).fit(X).cluster_centers_)
    if bandwidth:
        assert np.bincount(model.labels_).tolist() == [50, 50]
