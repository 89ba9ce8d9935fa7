#!/usr/bin/env python3
"""Reads handwritten digits with a network that is trained one pattern at a time, on ever new distortions."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import mercer

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X / 16, y, stratify=y, random_state=0)

per_pattern = {"solver": "sgd", "momentum": 0, "batch_size": 1, "learning_rate_init": 0.03}
model = mercer.MLPClassifier(200, learning_rate="cosine", max_iter=30, random_state=0, **per_pattern)
model.set_params(augment="affine", max_shift=0.5)  # The images have only 8 × 8 pixels.
model.fit(X_train, y_train)

print(f"In {model.t_} steps the loss fell from {model.loss_curve_[0]:.2f} to {model.loss_:.2f}.")
print(f"Test accuracy: {model.score(X_test, y_test):.3f}")
