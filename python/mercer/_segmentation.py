"""Image segmentation by mean shift."""

import numpy as np

from mercer import _core
from mercer._resources import resources
from mercer._support import checks
from mercer._support.arrays import Array, adopt, borrow
from mercer._support.gpu_arrays import gpu_library


def segment_image(
    rgb: Array,
    *,
    spatial: float = 8,
    color: float = 7,
    min_region: int = 20,
    device: str = "auto",
    n_jobs: int | None = None,
    max_memory: float | None = None,
) -> tuple[Array, Array]:
    """Cuts an image into regions of like colour, by Comaniciu and Meer's mean shift.

    Parameters
    ----------
    rgb : array of shape (H, W, 3), or (H, W) for grey
        sRGB. Floats run from 0 to 1, uint16 to 65535, and other integers to 255.
    spatial : float, default=8
        The kernel's radius in pixels.
    color : float, default=7
        Its radius in L*u*v*, where black and white are 100 apart.
    min_region : int, default=20
        A region of fewer pixels joins the neighbour that is nearest in colour.

    Returns
    -------
    labels : int32 array of shape (H, W)
        Each pixel's region, numbered from 0 in the order of their first pixels.
    filtered : array of shape (H, W, 3)
        Each pixel's colour at its mode, in the type and range of `rgb`.
    """
    gpu = gpu_library("rgb", rgb)
    image = np.asarray(rgb) if gpu is None else rgb
    if image.ndim == 2:
        image = image[:, :, None][:, :, [0, 0, 0]]
    if image.ndim != 3 or image.shape[2] != 3:
        fix = ": drop the alpha channel with rgb[..., :3]" if image.ndim == 3 and image.shape[2] == 4 else ""
        raise ValueError(f"rgb has shape {tuple(image.shape)}, but must be (height, width, 3) or (height, width){fix}")
    height, width, _ = image.shape

    dtype = image.dtype.name if gpu is None else str(image.dtype).removeprefix("torch.")
    is_whole = "int" in dtype
    if not is_whole and "float" not in dtype:
        raise ValueError(f"rgb has the type {dtype}, but must hold integers or floats")
    values = image.reshape(height * width, 3)
    pixels = borrow("rgb", values.astype(np.float32) if is_whole and gpu is None else values)
    labels, colours = _core.segment_image(
        resources(device, n_jobs, max_memory),
        pixels.matrix,
        width,
        checks.number("spatial", spatial),
        checks.number("color", color),
        checks.integer("min_region", min_region, minimum=0),
        65535 if dtype == "uint16" else 255 if is_whole else 1,
    )

    filtered = adopt(colours, pixels).reshape(height, width, 3)
    if is_whole:
        filtered += 0.5  # The conversion truncates.
    filtered = filtered.astype(image.dtype, copy=False) if gpu is None else gpu.to_type(filtered, image.dtype)
    return adopt(labels.reshape(height, width), pixels), filtered
