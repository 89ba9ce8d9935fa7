import density_reference as reference
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mercer
from mercer import KernelDensity, sheather_jones

RULES = ["scott", "silverman", "sheather-jones", "cv"]

SHAPES = {
    "normal": lambda random, n: random.normal(size=n),
    "heavy tails": lambda random, n: random.standard_cauchy(n),
    "narrow peaks": lambda random, n: 1e-3 * random.normal(size=n) + random.integers(3, size=n),
    "rounded": lambda random, n: np.round(10 * random.exponential(size=n)),
    "far off": lambda random, n: np.append(1e9 + random.uniform(size=n - 2), [-1e30, 1e18]),
}


@pytest.mark.parametrize(
    ("table", "column", "expected"),
    [("faithful", "eruptions", 0.1396831), ("faithful", "waiting", 2.496845), ("precip", "2", 3.942012)],
)
def test_published_values(table, column, expected, data_file, device):
    (path,) = data_file("tables").glob(f"{table}.*")
    values = mercer.read_table(path, target=None, columns=[column]).X[:, 0]
    assert sheather_jones(values, device=device) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [7, 300])
def test_solves_the_equation(shape, count, device, random):
    x = SHAPES[shape](random, count)
    assert sheather_jones(x, device=device) == pytest.approx(reference.sheather_jones(x), rel=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_fast_route_agrees_with_all_pairs(shape, device, random):
    x = SHAPES[shape](random, 10_001 if device == "cpu" else 100_000)
    assert sheather_jones(x, device=device) == pytest.approx(sheather_jones(x, exact=True, device=device), rel=1e-5)


@pytest.mark.parametrize("count", [2_000, 10_000, 200_000])
def test_an_outlier_does_not_spoil_it(count, device, random):
    x = random.normal(size=count)
    assert sheather_jones(np.append(x, 1e4), device=device) == pytest.approx(sheather_jones(x, device=device), rel=0.01)


def test_takes_the_deviation_where_the_quartiles_meet(device):
    x = np.append(np.zeros(80), np.arange(1.0, 21))
    assert sheather_jones(x, device=device) == pytest.approx(reference.sheather_jones(x), rel=1e-7)


@pytest.mark.parametrize("x", [np.full(50, 0.1), np.full(20_000, 0.1), [3.0], [[1, 2], [3, 2]]])
def test_refuses_a_constant(x, device):
    with pytest.raises(ValueError, match="constant"):
        sheather_jones(x, device=device)


@pytest.mark.parametrize(("x", "message"), [([], "0 rows"), ([1, 2, np.nan], "NaN or infinity.*index 2")])
def test_refuses_bad_values(x, message):
    with pytest.raises(ValueError, match=message):
        sheather_jones(x)


def test_several_features_share_the_rate_of_their_dimension(device, random):
    X = random.normal(size=(200, 3)) * [1, 5, 0.1]
    expected = [reference.sheather_jones(column) * 200 ** (1 / 5 - 1 / 7) for column in X.T]
    assert_allclose(sheather_jones(X, device=device), expected, rtol=1e-7)
    assert_allclose(KernelDensity(bandwidth="sheather-jones", device=device).fit(X).bandwidth_, expected, rtol=1e-7)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("factor", [20, 1e-200, 1e200])
def test_every_rule_scales_with_the_data(rule, factor, device, random):
    X = random.normal(size=(150, 2)) * [1, 3]
    model = KernelDensity(bandwidth=rule, device=device)
    assert_allclose(model.fit(factor * X).bandwidth_, factor * model.fit(X).bandwidth_, rtol=1e-8)


@pytest.mark.parametrize("rule", ["scott", "silverman"])
def test_rules_of_thumb_are_scipys(rule, random):
    X, weights = random.normal(size=(100, 3)) * [1, 2, 3], random.uniform(size=100)
    expected = np.sqrt(np.diag(stats.gaussian_kde(X.T, rule, weights).covariance))
    assert_allclose(KernelDensity(bandwidth=rule).fit(X, sample_weight=weights).bandwidth_, expected, rtol=1e-12)


@pytest.mark.parametrize("kernel", reference.LOG_PROFILES)
def test_a_rule_gives_every_kernel_the_same_deviation(kernel, random):
    X = random.normal(size=(100, 2))
    deviation = np.sqrt(reference.radial_moment(kernel, 3) / reference.radial_moment(kernel, 1) / 2)
    found = KernelDensity(bandwidth="scott", kernel=reference.kernel_parameter(kernel)).fit(X).bandwidth_
    assert_allclose(found * deviation, X.std(axis=0, ddof=1) * 100 ** (-1 / 6), rtol=1e-9)


@pytest.mark.parametrize("kernel", ["gaussian", "matern", "epanechnikov"])
@pytest.mark.parametrize(("dims", "outlier"), [(1, 0), (2, 300), (40, 0)])
def test_cv_maximises_the_left_out_likelihood(kernel, dims, outlier, device, random):
    X, weights = random.normal(size=(200, dims)) + 8 * random.integers(2, size=(200, 1)), random.uniform(0.5, 1, 200)
    X[0] += outlier
    best = KernelDensity(bandwidth="cv", kernel=kernel, device=device).fit(X, sample_weight=weights).bandwidth_
    scores = [reference.left_out_likelihood(X, best * factor, kernel, weights) for factor in (1, 0.5, 0.99, 1.01, 2)]
    assert np.isfinite(scores[0])
    assert np.argmax(scores) == 0


@pytest.mark.parametrize("rule", ["scott", "cv"])
def test_a_constant_feature_borrows_its_spread(rule, device, random):
    X = np.column_stack([random.normal(size=(60, 2)) * [1, 9], np.full(60, 0.1)])
    first, second, constant = KernelDensity(bandwidth=rule, device=device).fit(X).bandwidth_
    assert constant == pytest.approx(np.sqrt(first * second))


@pytest.mark.parametrize(
    ("rule", "X", "weights", "message"),
    [
        ("scott", [[1], [1]], None, "constant"),
        ("silverman", [[1], [2]], [1, 0], "at least two rows"),
        ("sheather-jones", [[1], [2], [4]], [1, 2, 1], "unequal sample weights"),
        ("cv", [[1], [1], [2], [2]], None, "no maximum"),
    ],
)
def test_says_why_a_rule_has_no_answer(rule, X, weights, message, device):
    with pytest.raises(ValueError, match=message):
        KernelDensity(bandwidth=rule, device=device).fit(X, sample_weight=weights)
