"""Targets, sources and weights, of one problem or of a batch."""

from mercer._support.arrays import Array, adopt, as_array, borrow


class Operands:
    """The arrays, as the C++ side takes them. The problems of a batch are stacked, one under another."""

    def __init__(self, targets: Array, sources: Array, weights: Array | None, weights_name: str = "weights") -> None:
        same_points = sources is targets
        targets = as_array("targets", targets)
        sources = targets if same_points else as_array("sources", sources)
        weights = None if weights is None else as_array(weights_name, weights)
        leading_axes = tuple(targets.shape[:-1])
        self.problems: int | None = None
        if targets.ndim == 3 or sources.ndim == 3:
            _check_batch(targets, sources, weights, weights_name)
            self.problems = len(targets)
            targets, sources, weights = _stacked(targets), _stacked(sources), _stacked(weights)

        target_input = borrow("targets", targets)
        # The C++ side uses symmetry where it is given one view twice, which a second conversion would hide.
        source_input = target_input if same_points else borrow("sources", sources)
        weight_input = None if weights is None else borrow(weights_name, weights, allow_vector=True)
        self._inputs = target_input, source_input, weight_input
        self._shape = (*leading_axes, *(weight_input.shape[1:] if weight_input else ()))
        self.matrices = target_input.matrix, source_input.matrix, weight_input.matrix if weight_input else None
        self.features = target_input.shape[1]

    def shaped(self, result: object, *last_axes: int) -> Array:
        """`result` as the inputs' kind of array, with an axis for the weights' columns only if they have one."""
        return adopt(result, *self._inputs).reshape(*self._shape, *last_axes)


def _check_batch(targets: Array, sources: Array, weights: Array | None, weights_name: str) -> None:
    if targets.ndim != 3 or sources.ndim != 3 or len(targets) != len(sources):
        raise ValueError(
            f"targets has shape {tuple(targets.shape)} and sources {tuple(sources.shape)}, but they must have two "
            "dimensions, or for a batch of B problems the shapes (B, M, d) and (B, N, d)"
        )
    if weights is not None and (weights.ndim > 3 or tuple(weights.shape[:2]) != tuple(sources.shape[:2])):
        problems, count = sources.shape[:2]
        raise ValueError(
            f"{weights_name} has shape {tuple(weights.shape)}, but this batch needs ({problems}, {count}) "
            f"or ({problems}, {count}, R)"
        )


def _stacked(array: Array | None) -> Array | None:
    return None if array is None else array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
