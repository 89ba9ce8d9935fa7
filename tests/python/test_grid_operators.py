"""B and Bᵀ of a sparse grid, in every form."""

import random as plain_random

import numpy as np
import pytest
from grid_reference import BASES, Operators, basis_matrix, regular_grid
from numpy.testing import assert_allclose, assert_array_equal

FORMS = ["by_subspace", "every_point"]
DTYPES = ["float32", "float64"]


def assert_products_are_right(basis, grid, x, random, columns=1, **options):
    """Within the accuracy promise of the stored matrix, adjoint to each other, and the same each time."""
    matrix, operators = basis_matrix(basis, *grid, x), Operators(basis, *grid, x, **options)
    epsilon = 1e-5 if x.dtype == np.float32 else 1e-12
    sizes = 1e6 ** np.arange(columns)
    v, y = (sizes * random.normal(size=(count, columns)) for count in matrix.shape[::-1])
    values, sums = operators.evaluate(v), operators.accumulate(y)
    assert values.dtype == x.dtype
    for found, expected in [
        (values, matrix @ v),
        (sums, matrix.T @ y),
        (operators.multiply(v), matrix.T @ (matrix @ v)),
    ]:
        assert np.all(np.linalg.norm(found - expected, axis=0) <= epsilon * np.linalg.norm(expected, axis=0))
    assert np.all(abs((values * y).sum(axis=0) - (v * sums).sum(axis=0)) <= epsilon * abs(values * y).sum(axis=0))
    assert_array_equal(operators.evaluate(v), values)
    assert_array_equal(operators.accumulate(y), sums)


def rows(random, count, features, dtype):
    """Some lie on the edges, or on points of the grid."""
    x = random.random((count, features))
    return np.where(random.random(x.shape) < 0.3 / features, np.round(4 * x) / 4, x).astype(dtype)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("basis", BASES)
def test_the_basis_matrices_of_sgpp(data_file, basis, form, device):
    x = np.loadtxt(data_file("sparse_grid/points.txt"))
    levels, indices = np.hsplit(np.loadtxt(data_file(f"sparse_grid/{basis}.columns.txt")), 2)
    expected = np.loadtxt(data_file(f"sparse_grid/{basis}.basis.txt.gz"))
    operators = Operators(basis, levels, indices, x, device, form)
    assert_allclose(operators.evaluate(np.eye(len(levels))), expected, rtol=0, atol=1e-9)
    assert_allclose(operators.accumulate(np.eye(len(x))), expected.T, rtol=0, atol=1e-9)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("basis", "features", "level", "count"),
    [
        *[(basis, *shape) for basis in BASES for shape in [(1, 1, 3), (1, 10, 700), (3, 4, 1001)]],
        ("modified", 2, 2, 9001),
        ("modified", 2, 8, 300),
        ("modified", 5, 6, 130),
        ("hat", 8, 3, 300),
        ("boundary", 6, 1, 200),
        ("modified", 70, 2, 257),  # More factors than one table holds.
        ("hat", 35, 2, 100),
    ],
)
def test_regular_grids(basis, features, level, count, form, dtype, random, device):
    x = rows(random, count, features, dtype)
    assert_products_are_right(basis, regular_grid(basis, features, level), x, random, 2, device=device, form=form)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", [*FORMS, "every_point_untiled", "every_point_general", "fastest"])
@pytest.mark.parametrize("basis", BASES)
def test_deep_and_thin_grids(basis, form, dtype, random, device):
    """Each point covers some row, and subspaces of every size hold from one point to many."""
    x = rows(random, 500, 3, dtype)
    vectors = np.concatenate([random.integers(1, 8, size=(40, 3)), [[24, 1, 1], [11, 11, 11], [1, 9, 1]]])
    levels = np.repeat(vectors, random.integers(1, 40, size=len(vectors)), axis=0)
    cells = np.minimum(random.choice(x, len(levels)) * 2.0 ** (levels - 1), 2 ** (levels - 1) - 1).astype(int)
    points = np.vstack([np.hstack([levels, 2 * cells + 1]), np.hstack(regular_grid(basis, 3, 2))])
    grid = np.hsplit(random.permutation(np.unique(points, axis=0)), 2)
    assert_products_are_right(basis, grid, x, random, device=device, form=form)


@pytest.mark.parametrize("form", FORMS)
def test_rows_stream_through_a_small_budget(form, random, device):
    x = np.asfortranarray(rows(random, 5000, 3, "float32"))
    assert_products_are_right(
        "hat", regular_grid("hat", 3, 4), x, random, 2, device=device, form=form, max_memory=x.nbytes / 4
    )


@pytest.mark.gpu
@pytest.mark.parametrize(("count", "max_memory"), [(1, None), (5001, None), (5001, 60_000)])
def test_gpus_split_the_rows(count, max_memory, random):
    x = rows(random, count, 3, "float64")
    assert_products_are_right(
        "modified", regular_grid("modified", 3, 4), x, random, device="cuda:0,0", max_memory=max_memory
    )


@pytest.mark.parametrize("size", [0, 1e-30, 1e30])
def test_sums_follow_the_size_of_the_values(size, random, device):
    x, grid, y = rows(random, 3000, 2, "float32"), regular_grid("modified", 2, 4), random.random(3000)
    sums = Operators("modified", *grid, x, device).accumulate(size * y)[:, 0]
    assert_allclose(sums, size * (y @ basis_matrix("modified", *grid, x)), rtol=1e-5)


@pytest.fixture(scope="module")
def friedman():
    generator = plain_random.Random(135)
    table = np.array(
        [[generator.random() for _ in range(10)] + [generator.normalvariate(0, 1)] for _ in range(200_000)]
    )
    x, noise = table[:, :10], table[:, 10]
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4] + noise
    return x, y, regular_grid("hat", 10, 7)


@pytest.mark.parametrize("basis", ["modified", "hat"])
def test_the_friedman1_residuals_of_sgpp(data_file, friedman, basis, device):
    """A step takes two cores some seconds, so the CPU takes only the first here, and all ten in the benchmark."""
    expected = np.genfromtxt(data_file("sparse_grid/friedman1_residuals.csv"), delimiter=",", names=True)[basis]
    x, y, grid = friedman
    operators = Operators(basis, *grid, x, device)
    direction = residual = operators.accumulate(y)[:, 0]
    for squares in expected[: 1 if device == "cpu" else 10]:
        product = operators.multiply(direction)[:, 0] + len(x) * 1e-5 * direction
        before = residual @ residual
        residual = residual - before / (direction @ product) * product
        assert residual @ residual == pytest.approx(squares, rel=1e-4)
        direction = residual + residual @ residual / before * direction
