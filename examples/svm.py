#!/usr/bin/env python3
"""Reads handwritten digits with a support vector machine, whose C and gamma are chosen by cross-validation."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import mercer

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X / 16, y, stratify=y, random_state=0)

model = mercer.SVCCV(Cs=[1, 10, 100], gammas=[0.03, 0.1, 0.3], cv=5).fit(X_train, y_train)

print(f"Chose {model.best_params_}, which keeps {len(model.support_)} of {len(X_train)} rows.")
print(f"Test accuracy: {model.score(X_test, y_test):.3f}")
