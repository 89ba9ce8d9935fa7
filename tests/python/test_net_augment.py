"""What the distortions do to an image, read from the step that a linear net takes on it."""

import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose, assert_array_equal

import mercer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def seen_images(image, count, device, **parameters):
    """From zero weights, one step on row j with the target e_j puts that row into column j of the weights."""
    model = mercer.MLPRegressor(hidden_layer_sizes=(), solver="sgd", momentum=0, alpha=0, batch_size=count)
    model.set_params(image_shape=image.shape, shuffle=False, random_state=1, device=device, **parameters)
    X = np.tile(image.ravel(), (count, 1))
    model.partial_fit(X, np.eye(count))
    while True:
        model.coefs_, model.intercepts_ = [np.zeros((image.size, count))], [np.zeros(count)]
        model.partial_fit(X, np.eye(count))
        yield model.coefs_[0].T.reshape(count, *image.shape) * count / model.learning_rate_init


def displacements(shape, count, device, **parameters):
    """The image's two channels hold each pixel's own place, and bilinear sampling keeps linear functions."""
    places = np.moveaxis(np.indices(shape, float), 0, -1)
    return (images - places for images in seen_images(places, count, device, **parameters))


def test_an_affine_distortion_is_a_similarity_within_its_limits(device):
    limits = {"max_shift": 1.5, "max_rotation": 20, "max_scaling": 0.2}
    fields = next(displacements((21, 31), 300, device, augment="affine", **limits))
    shifts = fields[:, 10, 15]
    down, right = fields[:, 11, 15] - shifts + [1, 0], fields[:, 10, 16] - shifts + [0, 1]
    assert_allclose(right, down[:, ::-1] * [-1, 1], atol=1e-9)
    assert_allclose(fields[:, 7, 19] + [-3, 4], shifts - 3 * down + 4 * right, atol=1e-9)
    angles, sizes = np.degrees(np.arctan2(down[:, 1], down[:, 0])), 1 / np.hypot(*down.T) - 1
    draws = np.column_stack([shifts / 1.5, angles / 20, sizes / 0.2])
    assert_allclose(np.sort(draws, axis=0).T, [np.linspace(-1, 1, 300)] * 4, atol=0.2)
    assert np.abs(draws).max() <= 1
    assert_allclose(np.corrcoef(draws.T), np.eye(4), atol=0.2)


def test_an_elastic_distortion_has_the_statistics_of_scipys(device, random):
    ours = next(displacements((28, 34), 400, device, augment="elastic"))
    theirs = 34 * scipy.ndimage.gaussian_filter(random.uniform(-1, 1, ours.shape), (0, 4, 4, 0), mode="constant")

    def statistics(fields):
        inner = fields[:, 6:-6, 6:-6]  # Nearer the edges, the sampling is clipped.
        lagged = [inner[:, 4:] * inner[:, :-4], inner[:, :, 4:] * inner[:, :, :-4], inner[..., 0] * inner[..., 1]]
        return [values.mean() for values in (inner, inner**2, inner[1:] * inner[:-1], *lagged)]

    assert_allclose(statistics(ours), statistics(theirs), atol=0.2)
    assert ours[:, 6:-6, 6:-6].std() == pytest.approx(34 / np.sqrt(3) / (8 * np.sqrt(np.pi)), rel=0.06)


@pytest.mark.parametrize("augment", ["affine", "elastic"])
def test_images_are_sampled_bilinearly_and_anew_in_each_epoch(device, random, augment):
    image = random.uniform(size=(9, 12))
    places = np.moveaxis(np.indices(image.shape, float), 0, -1)
    epochs = seen_images(np.dstack([places, image]), 5, device, augment=augment)
    first, second = next(epochs), next(epochs)
    expected = scipy.ndimage.map_coordinates(image, [first[..., 0], first[..., 1]], order=1, mode="nearest")
    assert_allclose(first[..., 2], expected, atol=1e-9)
    assert (np.abs(first - second).max(axis=(1, 2, 3)) > 0.1).all()


def test_a_function_gets_every_training_row_once_in_each_epoch(device, blobs):
    X, y = blobs(rows=900)
    groups = []

    def mirror(rows):
        groups.append(rows)
        return -rows

    settings = {"max_iter": 3, "batch_size": 30, "random_state": 0, "max_memory": 200_000, "device": device}
    mirrored = mercer.MLPClassifier(augment=mirror, **settings).fit(X, y)
    assert len(groups) > 6
    assert_array_equal(np.sort(np.vstack(groups), axis=0), np.sort(np.tile(X, (3, 1)), axis=0))
    assert_allclose(mirrored.coefs_[0], mercer.MLPClassifier(**settings).fit(-X, y).coefs_[0], rtol=1e-9)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda rows: rows[1:], ValueError, "returned the shape"),
        (lambda rows: None, ValueError, "returned the shape"),
        (lambda rows: rows * np.nan, ValueError, "augmenting function returned contains NaN"),
        (lambda rows: {}["mine"], KeyError, "mine"),
    ],
)
def test_a_faulty_function_ends_the_fit_with_the_cause(device, blobs, function, error, message):
    with pytest.raises(error, match=message):
        mercer.MLPClassifier(augment=function, device=device).fit(*blobs())
