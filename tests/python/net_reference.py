"""A network in plain float64 NumPy, with loops where the library has products."""

import numpy as np
import scipy.special

ACTIVATIONS = {"identity": lambda z: z, "tanh": np.tanh, "logistic": scipy.special.expit, "relu": lambda z: z * (z > 0)}
SLOPES = {"identity": np.ones_like, "tanh": lambda a: 1 - a * a, "logistic": lambda a: a * (1 - a), "relu": np.sign}
LINKS = {
    "identity": lambda z: z,
    "exp": np.exp,
    "logistic": scipy.special.expit,
    "softmax": lambda z: scipy.special.softmax(z, axis=-1),
}


def arrays_of(model):
    """Copies of the weights, and of the biases."""
    return [w.astype(float) for w in model.coefs_], [b.astype(float) for b in model.intercepts_]


def convolve(images, weights, biases, size, stride):
    lines, columns = ((side - size) // stride + 1 for side in images.shape[1:3])
    out = np.empty((len(images), lines, columns, len(biases)))
    for i, j in np.ndindex(lines, columns):
        window = images[:, i * stride : i * stride + size, j * stride : j * stride + size]
        out[:, i, j] = window.reshape(len(images), -1) @ weights + biases
    return out


def padded(images, conv_layers):
    def fits(side):
        for _, size, stride in conv_layers:
            if side < size or (side - size) % stride:
                return False
            side = (side - size) // stride + 1
        return True

    more = [next(extra for extra in range(100) if fits(side + extra)) for side in images.shape[1:3]]
    return np.pad(images, [(0, 0), (0, more[0]), (0, more[1]), (0, 0)])


def answers(model, X, weights, biases):
    """Images for a convolutional net have the shape (n, height, width, channels)."""
    conv_layers = getattr(model, "conv_layers", ())
    values = padded(X, conv_layers) if conv_layers else X
    for layer, (w, b) in enumerate(zip(weights, biases, strict=True)):
        if layer < len(conv_layers):
            values = convolve(values, w, b, *conv_layers[layer][1:])
        else:
            values = values.reshape(len(X), -1) @ w + b
        values = (ACTIVATIONS[model.activation] if layer + 1 < len(weights) else LINKS[model.out_activation_])(values)
    return values


def as_outputs(model, y):
    """The targets, with a column for each output."""
    return np.eye(model.n_outputs_)[y] if model.out_activation_ == "softmax" else np.reshape(y, (len(y), -1))


def objective(model, X, y, sample_weight, weights, biases):
    p, t = answers(model, X, weights, biases), as_outputs(model, y)
    if model.loss == "squared_error":
        losses = (p - t) ** 2 / 2
    elif model.loss == "poisson":
        losses = scipy.special.xlogy(t, t / p) - t + p
    else:
        losses = -t * np.log(p) - (0 if model.out_activation_ == "softmax" else (1 - t) * np.log(1 - p))
    penalty = model.alpha / 2 * sum((w**2).sum() for w in weights)
    return (sample_weight @ losses.sum(axis=1) + penalty) / sample_weight.sum()


def train_per_pattern(model, X, y, sample_weight, weights, biases):
    """Plain SGD on dense layers under the link's own loss, in place."""
    rate, decay = model.learning_rate_init, model.alpha / sample_weight.mean()
    for x, target, weight in zip(X, as_outputs(model, y), sample_weight / sample_weight.mean(), strict=True):
        values = [x.astype(float)]
        for w, b in zip(weights[:-1], biases[:-1], strict=True):
            values.append(ACTIVATIONS[model.activation](values[-1] @ w + b))
        delta = weight * (LINKS[model.out_activation_](values[-1] @ weights[-1] + biases[-1]) - target)
        for w, b, value in zip(weights[::-1], biases[::-1], values[::-1], strict=True):
            below = (w @ delta) * SLOPES[model.activation](value)
            w -= rate * (np.outer(value, delta) + decay * w)
            b -= rate * delta
            delta = below
