"""`nearest` and `NearestNeighbors` against float64 brute force and scikit-learn."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, SpectralClustering
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_distances
from sklearn.utils.estimator_checks import parametrize_with_checks

import mercer

# The tree, its last dimension, the screen's first, one chunk of coordinates, and several.
every_path = pytest.mark.parametrize("dims", [1, 3, 6, 7, 40, 150])
every_type = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def brute_force(targets, sources, among="all"):
    distances = cdist(np.float64(targets), np.float64(sources))
    if among != "all":
        np.fill_diagonal(distances, np.inf)
    if among == "earlier":
        distances[np.triu_indices(len(targets))] = np.inf
    return distances


def assert_nearest(found, all_distances, k, atol=0):
    """The distances are the k least, and belong to distinct sources. Only a tie within rounding can change an index."""
    distances, indices = found
    rtol = 2e-7 if distances.dtype == np.float32 else 1e-13
    expected = np.sort(all_distances, axis=1)[:, :k]
    assert_allclose(distances, expected, rtol=rtol, atol=atol)
    assert_array_equal(indices < 0, np.isinf(expected))
    named = np.where(indices < 0, np.inf, np.take_along_axis(all_distances, indices, axis=1))
    assert_allclose(named, expected, rtol=1e-13, atol=atol)
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in indices)


@every_path
@every_type
@pytest.mark.parametrize(("targets", "sources", "k"), [(1, 1, 1), (5, 700, 700), (900, 3000, 10), (400, 33, 20)])
def test_it_equals_brute_force(targets, sources, k, dims, dtype, device, random):
    a, b = (random.normal(size=(count, dims)).astype(dtype) for count in (targets, sources))
    found = mercer.nearest(a, b, k, device=device)
    assert [(array.dtype, array.shape) for array in found] == [(dtype, (targets, k)), (np.int64, (targets, k))]
    assert_nearest(found, brute_force(a, b), k)


def far_clusters(X, random):
    return X + 1e4 * random.normal(size=(5, X.shape[1]))[np.arange(len(X)) % 5]


def with_sentinels(X, random):
    return np.where(random.random((len(X), 1)) < 0.004, 1e15, X)


HARD = {
    "offset": lambda X, _: X + 1e4,
    "tiny": lambda X, _: X * 1e-30,
    "huge": lambda X, _: X * 1e30,
    "far clusters": far_clusters,
    "sentinels": with_sentinels,
    "heavy tails": lambda X, _: np.sign(X) * np.exp(4 * np.abs(X)),
    "one wide column": lambda X, _: X * np.r_[1e5, np.ones(X.shape[1] - 1)],
    "near copies": lambda X, random: X[np.arange(len(X)) % 50] + 1e-6 * random.normal(size=X.shape),
    "a speck": lambda X, _: X * np.where(np.arange(len(X)) % 3, 1e-9, 1)[:, None],
    "sorted": lambda X, _: np.cumsum(np.abs(X), axis=0),
}


@every_path
@every_type
@pytest.mark.parametrize("change", HARD)
def test_it_is_exact_on_hard_points(change, dims, dtype, device, random):
    X = HARD[change](random.normal(size=(1500, dims)), random).astype(dtype)
    assert_nearest(mercer.nearest(X[::3], X, 8, device=device), brute_force(X[::3], X), 8)


@pytest.mark.parametrize("dims", [3, 20])
@pytest.mark.parametrize("octaves", [-900, 900])
def test_squares_beyond_float64_do_not_matter(octaves, dims, device, random):
    X = random.normal(size=(300, dims))
    distances, indices = mercer.nearest(np.ldexp(X, octaves), np.ldexp(X, octaves), 4, device=device)
    assert_nearest((np.ldexp(distances, -octaves), indices), brute_force(X, X), 4)


@every_path
@pytest.mark.parametrize("among", ["all", "others", "earlier"])
@pytest.mark.parametrize("max_memory", [None, 300_000])
def test_ties_go_to_the_lower_index(max_memory, among, dims, device, random):
    X = random.integers(2, size=(200, dims))[random.integers(200, size=1300)].astype(np.float32)
    distances, indices = mercer.nearest(X, X, 12, among=among, device=device, max_memory=max_memory)
    expected = np.argsort(brute_force(X, X, among), axis=1, kind="stable")[:, :12]
    assert_nearest((distances, indices), brute_force(X, X, among), 12)
    assert_array_equal(indices, np.where(np.isinf(distances), -1, expected))


@pytest.mark.parametrize("dims", [2, 70])
def test_many_sources_take_passes_of_the_largest_size(dims, device, random):
    X = random.normal(size=(90_000, dims)).astype(np.float32)
    assert_nearest(mercer.nearest(X[::400] + 0.1, X, 5, device=device), brute_force(X[::400] + 0.1, X), 5)


@every_path
@every_type
def test_cosine_distances_equal_scikit_learns(dims, dtype, device, random):
    X = (random.normal(size=(800, dims)) * 10.0 ** random.integers(-5, 6, size=(800, 1))).astype(dtype)
    X[::97] = 0
    expected = cosine_distances(np.float64(X[:300]), np.float64(X))
    assert_nearest(mercer.nearest(X[:300], X, 6, metric="cosine", device=device), expected, 6, atol=1e-14)


def test_types_and_strides_may_differ(device, random):
    a, b = random.normal(size=(20, 90)).T[::-1], random.normal(size=(500, 40)).astype(np.float32)[:, ::2]
    for targets, sources in [(a, b), (b, a)]:
        found = mercer.nearest(targets, sources, 3, device=device)
        assert found[0].dtype == np.float64
        assert_nearest(found, brute_force(targets, sources), 3)


@pytest.mark.parametrize(
    ("shape", "max_memory"), [((30, 40, 3), None), ((30, 40, 20), 100_000), ((3, 1200, 3), 100_000), ((1, 9, 2), None)]
)
@pytest.mark.parametrize("among", ["all", "earlier"])
def test_a_batch_equals_its_problems(shape, max_memory, among, device, random):
    X = random.normal(size=shape)
    targets = X if among == "earlier" else X[:, ::2] + 0.3
    distances, indices = mercer.nearest(targets, X, 5, among=among, device=device, max_memory=max_memory)
    assert distances.shape == indices.shape == (*targets.shape[:2], 5)
    for problem in range(len(X)):
        assert_nearest((distances[problem], indices[problem]), brute_force(targets[problem], X[problem], among), 5)


def test_no_targets_give_empty_results():
    assert [array.shape for array in mercer.nearest(np.empty((0, 2)), np.ones((4, 2)), 3)] == [(0, 3), (0, 3)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": 0}, "k must be an integer of at least 1, not 0"),
        ({"k": 7}, "7 neighbours are asked for, but there are only 6 sources"),
        ({"k": 6, "among": "others"}, "there are only 5 other rows"),
        ({"metric": "manhattan"}, "metric must be one of 'euclidean', 'cosine', not 'manhattan'"),
        ({"targets": np.ones((6, 3))}, "the two sets of points have 3 and 2 features"),
        ({"targets": np.ones((4, 2)), "among": "earlier"}, "there are 4 targets and 6 sources"),
        ({"targets": [[0, 0], [1, np.nan]]}, "targets contains NaN or infinity, in the row with index 1"),
        ({"sources": [[0, 0], [0, 1], [np.inf, 0]], "metric": "cosine"}, "sources contains NaN .* index 2"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        mercer.nearest(**{"targets": np.ones((6, 2)), "sources": np.ones((6, 2)), "k": 2} | change)


def test_a_search_shows_progress_and_ctrl_c_ends_it(device, run_python):
    printed = run_python(
        """
        import contextlib, io, mercer, numpy, os, signal, sys, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = numpy.random.default_rng(0).random((3_000_000, 8), "float32")
        model = mercer.NearestNeighbors(n_neighbors=1, device=sys.argv[1], verbose=True).fit(X)
        progress = io.StringIO()

        def interrupt():
            while "%" not in progress.getvalue():
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt, daemon=True).start()
        try:
            with contextlib.redirect_stderr(progress):
                model.kneighbors()
        except KeyboardInterrupt:
            print(*model.kneighbors(X[[7, 5]], return_distance=False).ravel())
        """,
        device,
    )
    assert printed == "7 5\n"


@parametrize_with_checks([mercer.NearestNeighbors(), mercer.NearestNeighbors(metric="cosine")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("settings", [{"radius": 2.2}, {"metric": "cosine", "radius": 0.5, "n_neighbors": 3}])
@pytest.mark.parametrize("dims", [4, 9])
@pytest.mark.parametrize("has_queries", [False, True])
def test_every_method_answers_as_scikit_learns(has_queries, dims, settings, device, random):
    X = random.normal(size=(400, dims))
    queries = random.normal(size=(50, dims)) if has_queries else None
    ours = mercer.NearestNeighbors(**settings, device=device).fit(X)
    theirs = sklearn.neighbors.NearestNeighbors(**settings).fit(X)
    for name in ("effective_metric_", "effective_metric_params_", "n_samples_fit_", "n_features_in_"):
        assert getattr(ours, name) == getattr(theirs, name)

    assert_allclose(ours.kneighbors(queries), theirs.kneighbors(queries), atol=1e-12)
    assert_array_equal(ours.kneighbors(queries, 2, False), theirs.kneighbors(queries, 2, False))
    within = [model.radius_neighbors(queries, sort_results=True) for model in (ours, theirs)]
    assert max(map(len, within[1][1])) > 16  # Some rows are searched again.
    for found, expected in zip(*within, strict=True):
        assert list(map(len, found)) == list(map(len, expected))
        assert_allclose(np.concatenate(found), np.concatenate(expected), atol=1e-12)
    for method in ("kneighbors_graph", "radius_neighbors_graph"):
        for mode in ("connectivity", "distance"):
            found, expected = (getattr(model, method)(queries, mode=mode) for model in (ours, theirs))
            assert scipy.sparse.isspmatrix_csr(found)
            assert_allclose(found.toarray(), expected.toarray(), atol=1e-12)


def test_a_copy_of_a_row_is_its_neighbour_and_the_row_is_not():
    model = mercer.NearestNeighbors(n_neighbors=1, radius=0).fit([[0], [0], [0], [5]])
    assert model.kneighbors(return_distance=False).tolist() == [[1], [0], [0], [0]]
    assert list(map(list, model.radius_neighbors(return_distance=False))) == [[1, 2], [0, 2], [0, 1], []]


@pytest.mark.parametrize(
    "settings",
    [
        {"p": 1},
        {"p": 3, "metric_params": {"w": np.array([1.0, 4.0])}},
        {"metric": "chebyshev"},
        {"metric": "haversine"},
        {"metric": lambda a, b: np.abs(a - b).sum()},
        {"metric": "precomputed"},
    ],
)
def test_other_metrics_give_scikit_learns_neighbours(settings, random, tmp_path, monkeypatch):
    monkeypatch.setattr("mercer._support.pairwise_search._DISTANCES_IN_A_BLOCK", 500)
    X, queries = random.uniform(size=(40, 2)), random.uniform(size=(15, 2))
    if settings.get("metric") == "precomputed":
        X, queries = cdist(X, X), cdist(queries, X)
    ours, theirs = (module.NearestNeighbors(radius=0.3, **settings).fit(X) for module in (mercer, sklearn.neighbors))
    for rows in (queries, None):
        assert_allclose(ours.kneighbors(rows), theirs.kneighbors(rows), atol=1e-12)
        found, expected = (model.radius_neighbors_graph(rows, mode="distance") for model in (ours, theirs))
        assert found.nnz == expected.nnz > 0
        assert_allclose(found.toarray(), expected.toarray(), atol=1e-12)
    with pytest.raises(ValueError, match="n_neighbors is 40, but there are only 39"):
        ours.kneighbors(n_neighbors=40)
    with pytest.raises(ValueError, match="cannot hold the metric"):
        mercer.save(ours, tmp_path / "model")


def test_its_graphs_feed_scikit_learns_methods(random):
    y = np.arange(150) % 3
    X = random.normal(size=(150, 8)) + 4 * np.eye(8)[y]
    graph = mercer.NearestNeighbors(n_neighbors=60).fit(X).kneighbors_graph(mode="distance")
    dbscan = DBSCAN(eps=2.2, metric="precomputed").fit_predict(graph)
    assert_array_equal(dbscan, DBSCAN(eps=2.2).fit_predict(X))
    spectral = SpectralClustering(3, affinity="precomputed_nearest_neighbors", n_neighbors=55, random_state=0)
    assert adjusted_rand_score(spectral.fit_predict(graph), y) > 0.9
    embedded = TSNE(metric="precomputed", init="random", perplexity=15, random_state=0).fit_transform(graph)
    assert trustworthiness(X, embedded) > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "taxi"}, "must be one of .*, not 'taxi'"),
        ({"metric": "cosine", "algorithm": "kd_tree"}, "algorithm='kd_tree'.*not 'cosine'"),
        ({"p": 0}, "p must be a positive number"),
        ({"n_neighbors": 0}, "n_neighbors must be"),
        ({"radius": -1}, "radius must be a number of at least 0"),
    ],
)
def test_other_settings_are_refused_by_name(settings, message):
    with pytest.raises(ValueError, match=message):
        mercer.NearestNeighbors(**settings).fit(np.eye(2))


def test_a_saved_model_keeps_its_settings(tmp_path, random):
    X = random.normal(size=(30, 3))
    for settings in [{}, {"metric": "cosine", "radius": 0.2, "n_neighbors": 2, "algorithm": "brute"}]:
        model = mercer.NearestNeighbors(**settings).fit(X)
        mercer.save(model, tmp_path / "model")
        loaded = mercer.load(tmp_path / "model")
        assert loaded.get_params() == model.get_params()
        assert_array_equal(loaded.kneighbors(), model.kneighbors())
        assert (loaded.radius_neighbors_graph(X) != model.radius_neighbors_graph(X)).nnz == 0


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_documents_stay_sparse(metric, tmp_path):
    random = np.random.default_rng(0)
    words = random.integers(50, size=(300, 8)) * 20_000  # A dense copy would take 2.4 GB.
    X = scipy.sparse.csr_array((random.random(2400), (np.arange(300).repeat(8), words.ravel())), (300, 10**6))
    used = X[:, np.unique(X.indices)].toarray()
    search = mercer.NearestNeighbors(n_neighbors=3, metric=metric, max_memory=1e8).fit(X)
    expected = np.sort(cdist(used[:40], used, metric))[:, :3]
    assert_allclose(search.kneighbors(X[:40])[0], expected, atol=1e-7)
    with pytest.raises(ValueError, match="sparse rows: pickle"):
        mercer.save(search, tmp_path / "model")
