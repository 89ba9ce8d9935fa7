import density_reference as reference
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.metrics import adjusted_rand_score

from mercer import segment_image


@pytest.fixture
def patches(random):
    """Noisy patches, 27 × 37, of which some are alike."""
    colours = random.uniform(0.3, 0.6, (4, 5, 3))
    return np.kron(colours, np.ones((7, 8, 1)))[:27, :37] + 0.015 * random.normal(size=(27, 37, 3))


@pytest.mark.parametrize(("spatial", "color"), [(8, 7), (2.5, 12), (11.3, 4)])
def test_follows_the_definition(spatial, color, patches, device):
    labels, filtered = segment_image(patches, spatial=spatial, color=color, min_region=0, device=device)
    modes = reference.pixel_modes(patches, spatial, color)
    # Rounding puts a few neighbours on the other side of a kernel's rim.
    gaps = np.linalg.norm(reference.to_luv(filtered).reshape(-1, 3) / color - modes[:, 2:], axis=1)
    assert np.mean(gaps < 1e-3) > 0.97
    assert adjusted_rand_score(labels.ravel(), reference.joined_pixels(modes, labels.shape)) > 0.99


@pytest.mark.parametrize("min_region", [5, 60, 10_000])
def test_regions_are_connected_large_and_numbered_in_order(min_region, patches, device):
    labels, _ = segment_image(patches, color=3, min_region=min_region, device=device)
    numbers, firsts, sizes = np.unique(labels, return_index=True, return_counts=True)
    assert_array_equal(numbers, np.arange(len(numbers)))
    assert_array_equal(firsts, np.sort(firsts))
    assert sizes.min() >= min(min_region, labels.size)
    assert all(ndimage.label(labels == number)[1] == 1 for number in numbers)


@pytest.mark.parametrize(("speck", "side"), [(100, 0), (160, 1)])
def test_a_small_region_joins_the_neighbour_nearest_in_colour(speck, side, device):
    image = np.repeat([[20] * 15 + [240] * 15], 20, axis=0).astype(np.uint8)
    image[8:11, 14:17] = speck
    expected = (image == 240) | ((image == speck) & bool(side))
    assert_array_equal(segment_image(image, device=device)[0], expected)
    assert segment_image(image, min_region=9, device=device)[0].max() == 2


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.int64, 255), (np.uint16, 65535), (np.float32, 1)])
def test_colours_come_back_as_they_went(dtype, white, device, random):
    levels = np.append(random.integers(256, size=(997, 3)), [[0, 0, 0], [255, 255, 255], [0, 0, 255]], axis=0)
    image = (levels.reshape(25, 40, 3) * white / 255).astype(dtype)
    _, filtered = segment_image(image, spatial=0.5, device=device)
    assert filtered.dtype == dtype
    assert_allclose(filtered.astype(float), image, rtol=0, atol=1e-4 * white)


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (3, 17)])
def test_a_flat_image_of_any_shape_is_one_region(shape, device):
    image = np.full((*shape, 3), [10, 200, 90], np.uint8)
    labels, filtered = segment_image(image, spatial=1e30, device=device)
    assert_array_equal(labels, np.zeros(shape))
    assert_array_equal(filtered, image)


def test_strips_and_threads_change_nothing(patches, device):
    whole = segment_image(patches, device=device)
    for part, again in zip(whole, segment_image(patches, device=device, max_memory=20_000, n_jobs=1), strict=True):
        assert_array_equal(part, again)
    with pytest.raises(MemoryError, match="segmenting this image needs"):
        segment_image(patches, device=device, max_memory=5000)


@pytest.mark.parametrize(
    ("image", "parameters", "message"),
    [
        (np.zeros((4, 4, 4)), {}, "alpha"),
        (np.zeros((0, 4, 3)), {}, "empty"),
        (np.full((4, 4, 3), 200.0), {}, "between 0 and 1, but one is 200"),
        (np.full((4, 4, 3), np.nan), {}, "NaN"),
        (np.zeros((4, 4, 3), bool), {}, "integers or floats"),
        (np.zeros((4, 4, 3)), {"spatial": 0}, "spatial must be positive"),
        (np.zeros((4, 4, 3)), {"color": np.inf}, "color must be positive"),
    ],
)
def test_refuses_bad_input(image, parameters, message, device):
    with pytest.raises(ValueError, match=message):
        segment_image(image, **parameters, device=device)
