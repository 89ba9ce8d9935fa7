"""SparseGridRegressor and SparseGridClassifier."""

import pickle
from math import comb

import numpy as np
import pytest
from grid_reference import BASES, children, point_set, regular_grid, solve, with_ancestors
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer
from mercer import SparseGridClassifier, SparseGridRegressor


@pytest.fixture
def wave(random):
    x = random.uniform([-3, 0, 100], [2, 1e-3, 300], size=(600, 3))
    return x, 5 + np.sin(2 * x[:, 0]) * x[:, 2] / 100 + 0.1 * random.normal(size=600)


def points_of(model):
    return point_set(model.levels_, model.indices_)


def by_surplus(model):
    order = np.argsort(-abs(np.atleast_2d(model.coef_)).max(axis=0))
    return [point_set(model.levels_[[place]], model.indices_[[place]]).pop() for place in order]


@parametrize_with_checks([SparseGridRegressor(), SparseGridClassifier()])
def test_scikit_learns_estimator_checks(estimator, check, device):
    # These compare two fits to 1e-9, which the default tolerance does not promise. The GPU misses it by a little.
    tol = 1e-12 if device != "cpu" and "sample_weight_equivalence" in str(check) else estimator.tol
    check(clone(estimator).set_params(device=device, tol=tol))


@pytest.mark.parametrize("center_y", [False, True])
@pytest.mark.parametrize("penalty", ["identity", "level"])
@pytest.mark.parametrize("basis", BASES)
def test_a_fit_solves_the_weighted_normal_equations(basis, penalty, center_y, wave, random, device):
    x, y = wave
    weights = random.random(len(x)) * (x[:, 0] < 1.5)
    model = SparseGridRegressor(basis=basis, penalty=penalty, center_y=center_y, alpha=1e-4, tol=1e-11, device=device)
    model.fit(x, y, weights)
    assert model.intercept_ == pytest.approx(np.average(y, weights=weights) if center_y else 0)
    assert points_of(model) == point_set(*regular_grid(basis, 3, 3))
    expected, matrix = solve(model, x, y, weights)
    assert_allclose(model.coef_, expected, atol=1e-6)
    assert_allclose(model.predict(x), matrix @ expected + model.intercept_, atol=1e-6)
    low, high = x[weights > 0].min(axis=0), x[weights > 0].max(axis=0)
    assert_allclose(model.coordinates_, low + (high - low) * model.indices_ / 2.0**model.levels_)
    assert model.residual_ <= 1e-11
    assert model.device_.startswith(device)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_classifier_fits_each_class_against_the_rest(classes, blobs, device):
    x, labels = blobs(classes, features=3)
    names = np.array(list("abcd"))[labels]
    model = SparseGridClassifier(alpha=1e-3, tol=1e-11, device=device).fit(x, names)
    expected, matrix = solve(model, x, 2.0 * np.eye(classes)[labels] - 1)
    assert_array_equal(model.predict(x), model.classes_[(matrix @ expected).argmax(axis=1)])
    expected = expected[:, 1] if classes == 2 else expected
    assert_allclose(model.coef_, expected.T, atol=1e-7)
    assert_allclose(model.decision_function(x), matrix @ expected, atol=1e-7)


def test_float32_stays_float32_far_from_the_origin(wave, device):
    x, y = (wave[0] + [1e4, 0, 0]).astype(np.float32), wave[1]
    narrow, wide = (SparseGridRegressor(device=device).fit(rows, y) for rows in (x, x.astype(float)))
    assert narrow.coef_.dtype == narrow.predict(x).dtype == np.float32
    assert narrow.predict(x.astype(float)).dtype == wide.predict(x).dtype == np.float64
    assert_allclose(narrow.predict(x), wide.predict(x), atol=2e-3)


@pytest.mark.parametrize(
    ("level", "expected", "dtype"), [(3, 8.876e-4, "float32"), (3, 8.876e-4, "float64"), (5, 9.735e-4, "float64")]
)
def test_the_errors_on_galaxy_redshifts(level, expected, dtype, data_file, device):
    table = np.loadtxt(data_file("tables/sdss.csv.gz"), dtype, delimiter=",", skiprows=1)
    test, training = table[9::10], np.delete(table, np.s_[9::10], axis=0)
    model = SparseGridRegressor(level, device=device).fit(training[:, :-1], training[:, -1])
    assert np.mean((model.predict(test[:, :-1]) - test[:, -1]) ** 2) == pytest.approx(expected, rel=0.01)


def test_refinement_beats_a_regular_grid_as_large(random, device):
    """A loose tolerance keeps this quick. The benchmark takes the default."""
    x = random.random((30_000, 5))
    truth = np.exp(-(((x[:, 0] - 0.3 - 0.2 * x[:, 1]) / 0.03) ** 2))
    y = truth + 0.01 * random.normal(size=len(x))
    models = [
        SparseGridRegressor(level, refinements=count, tol=1e-3, device=device) for level, count in [(3, 9), (5, 0)]
    ]
    adaptive, regular = (
        np.mean((model.fit(x[:20_000], y[:20_000]).predict(x[20_000:]) - y[20_000:]) ** 2) for model in models
    )
    assert adaptive <= 0.05 * regular
    assert len(models[0].coef_) <= 1.2 * len(models[1].coef_)


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("kind", [SparseGridRegressor, SparseGridClassifier])
def test_a_refinement_adds_the_children_of_the_largest_surpluses(kind, basis, wave, device):
    x, y = wave[0], np.digitize(wave[1], [4.5, 5.5])
    options = {"level": 2, "basis": basis, "refine_points": 3, "alpha": 1e-3, "tol": 1e-10, "device": device}
    before, after = (kind(refinements=count, **options).fit(x, y) for count in (2, 3))
    old = points_of(before)
    chosen = [point for point in by_surplus(before) if not old.issuperset(children(point))][:3]
    assert points_of(after) == old | with_ancestors(basis, [child for point in chosen for child in children(point)])
    assert len(points_of(after)) == len(after.levels_)
    targets = y if kind is SparseGridRegressor else 2.0 * np.eye(3)[y] - 1
    assert_allclose(after.coef_, solve(after, x, targets)[0].T, atol=1e-6)


def test_a_refined_solve_starts_from_the_old_coefficients(wave, device):
    """The first grid holds this plane, so the second has nothing left to do."""
    x, y = wave[0], wave[0][:, 0]
    first, both = (SparseGridRegressor(2, refinements=count, alpha=0, device=device).fit(x, y) for count in (0, 1))
    assert len(both.coef_) > len(first.coef_)
    assert both.n_iter_ == first.n_iter_ > 0


@pytest.mark.parametrize("basis", BASES)
def test_coarsening_keeps_large_surpluses_and_their_ancestors(basis, wave, device):
    x, y = wave
    full, coarse = (
        SparseGridRegressor(4, basis=basis, alpha=1e-3, coarsen_threshold=threshold, tol=1e-11, device=device).fit(x, y)
        for threshold in (0, 0.3)
    )
    large = abs(full.coef_) >= 0.3
    needed = point_set(full.levels_[large], full.indices_[large]) | point_set(*regular_grid(basis, 3, 1))
    assert points_of(coarse) == with_ancestors(basis, needed) < points_of(full)
    assert_allclose(coarse.coef_, solve(coarse, x, y)[0], atol=1e-6)


def test_early_stopping_keeps_the_best_grid(wave, device):
    x, y = wave
    options = {"early_stopping": True, "validation_fraction": 0.3, "random_state": 1, "device": device}
    model = SparseGridRegressor(2, refinements=50, n_iter_no_change=2, **options).fit(x, y)
    best = model.validation_errors_.argmin()
    assert 0 < best == len(model.validation_errors_) - 3
    assert 0.1**2 < model.validation_errors_[best] < 0.3**2
    assert_array_equal(SparseGridRegressor(2, refinements=best, **options).fit(x, y).coef_, model.coef_)


def test_held_out_rows_take_no_part_in_the_fit(device):
    """One constant is fitted to one row, and judged on the other."""
    model = SparseGridRegressor(1, alpha=0, early_stopping=True, device=device).fit([[0], [1]], [1, 4], [2, 5])
    assert round(model.predict([[0.5]])[0], 9) in (1, 4)
    assert model.validation_errors_ == pytest.approx([9])


@pytest.mark.parametrize(
    "place", ["cpu", *(pytest.param(name, marks=pytest.mark.gpu) for name in ["cuda", "cuda:0,0"])]
)
def test_a_quarter_of_the_data_is_memory_enough(place, random):
    x, weights = random.random((20_000, 3)), random.integers(0, 4, 20_000)
    y = np.sin(5 * x[:, 0]) * x[:, 1]
    model = SparseGridRegressor(device=place, max_memory=x.nbytes / 4, tol=1e-10).fit(x, y, weights)
    expected, matrix = solve(model, x, y, weights)
    assert_allclose(model.predict(x), matrix @ expected + np.average(y, weights=weights), atol=1e-7)
    assert_array_equal(clone(model).fit(x, y, weights).coef_, model.coef_)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_levels_stop_at_their_cap(dtype, device):
    x = np.concatenate([[0, 1], 0.5 ** np.arange(1, 40), 1 - 0.5 ** np.arange(1, 40)]).astype(dtype)[:, None]
    model = SparseGridRegressor(1, basis="hat", refinements=80, refine_points=1, center_y=False, device=device)
    model.fit(x, np.ones(len(x)))
    assert model.levels_.max() == 24
    assert np.all((model.indices_ > 0) & (model.indices_ < 2**model.levels_))
    assert_allclose(model.predict(x[2:22]), 1, atol=0.01)


@pytest.mark.parametrize("basis", BASES)
def test_the_edge_of_the_range_and_a_constant_feature(basis, wave, device):
    x, y = np.column_stack([wave[0][:, 0], np.full(600, 7.0)]), wave[1]
    model = SparseGridRegressor(4, basis=basis, device=device).fit(x, y)
    for edge in (x[:, 0].min(), x[:, 0].max()):
        near = model.predict([[edge + step, other] for step in (-1e-12, 0, 1e-12) for other in (7, 8, -1e300)])
        assert np.ptp(near) < 1e-9
    assert_array_equal(model.predict([[1e308, 7]]), model.predict([[x[:, 0].max(), 7]]))
    assert np.median(abs(model.predict(x) - y)) < 0.5


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_units_do_not_matter(size, wave, device):
    x, y = wave
    plain, scaled = (
        SparseGridRegressor(tol=1e-10, device=device).fit(x * unit, y * unit, np.full(600, unit)) for unit in (1, size)
    )
    assert_allclose(scaled.predict(x * size) / size, plain.predict(x), rtol=1e-6)


def test_hats_on_a_binary_feature_warn_of_a_constant_model(wave, device):
    x, y = wave
    with pytest.warns(UserWarning, match="the model is constant"):
        model = SparseGridRegressor(basis="hat", device=device).fit(np.column_stack([x, y > 5]), y)
    assert not model.coef_.any()


def test_a_grid_too_large_is_refused_with_its_size(random, device):
    points = sum(2**depth * comb(depth + 29, depth) for depth in range(12))
    with pytest.raises(ValueError, match=f"has {points} points"):
        SparseGridRegressor(12, device=device).fit(random.random((5, 30)), np.ones(5))
    with pytest.raises(MemoryError, match="5503 points needs a max_memory of"):
        SparseGridRegressor(6, device=device, max_memory=1e4).fit(random.random((5, 5)), np.ones(5))


@pytest.mark.parametrize(
    "bad",
    [
        {"level": 25},
        {"level": 0},
        {"alpha": -1},
        {"tol": np.nan},
        {"basis": "cubic"},
        {"penalty": None},
        {"validation_fraction": 1},
    ],
)
def test_bad_parameters_are_named(bad, wave):
    with pytest.raises(ValueError, match=next(iter(bad))):
        SparseGridRegressor(**bad).fit(*wave)


def test_bad_rows_are_named(wave, device):
    x, y = wave
    model = SparseGridRegressor(device=device, max_memory=10_000).fit(x, y)
    x[[411, 500], [2, 0]] = np.nan, -np.inf
    for call in (lambda: model.predict(x), lambda: model.fit(x, y), lambda: model.fit(x, y, np.arange(600) < 9)):
        with pytest.raises(ValueError, match="row with index 411"):
            call()


def test_a_solve_that_is_cut_short_says_how_far_it_got(wave, device):
    x, y = wave
    with pytest.warns(ConvergenceWarning, match="residual of 0.0"):
        model = SparseGridRegressor(max_iter=4, center_y=False, device=device).fit(x, y)
    matrix = solve(model, x, y)[1]
    residual = matrix.T @ (y - matrix @ model.coef_) - len(x) * model.alpha * model.coef_
    assert model.n_iter_ == 4
    assert model.residual_ == pytest.approx(np.linalg.norm(residual) / np.linalg.norm(matrix.T @ y))


@pytest.mark.parametrize("kind", [SparseGridRegressor, SparseGridClassifier])
def test_a_model_survives_a_pickle_and_a_file(kind, wave, tmp_path, device):
    x, y = wave[0].astype(np.float32), 10 * np.digitize(wave[1], [4.5, 5.5])
    model = kind(2, basis="boundary", refinements=1, alpha=1e-3, early_stopping=True, device=device).fit(x, y)
    mercer.save(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), mercer.load(tmp_path / "model").set_params(device=device)):
        assert type(copy) is kind
        assert copy.get_params() == model.get_params()
        assert_array_equal(copy.predict(x), model.predict(x))
        for name in ("coef_", "coordinates_", "validation_errors_", "n_iter_", "residual_"):
            assert_array_equal(getattr(copy, name), getattr(model, name))


@pytest.mark.gpu
@pytest.mark.parametrize("place", ["auto", "cuda:0,0"])
def test_rows_on_the_gpu_give_answers_there(place, wave):
    torch = pytest.importorskip("torch", reason="needs PyTorch")
    x, y = wave
    on_gpu = torch.tensor(np.asfortranarray(x), device="cuda")
    model = SparseGridRegressor(tol=1e-11, device=place).fit(on_gpu, y, np.arange(600) % 3)
    answers = model.predict(on_gpu)
    assert answers.is_cuda
    expected, matrix = solve(model, x, y, np.arange(600) % 3)
    assert_allclose(answers.cpu().numpy(), matrix @ expected + model.intercept_, atol=1e-6)
