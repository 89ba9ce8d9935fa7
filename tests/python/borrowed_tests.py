"""Takes the tests of one of scikit-learn's modules, as installed, with some of its classes replaced."""

import importlib.util
import inspect
import re
import types
from unittest import mock

import pytest
import sklearn.svm

USES_PRIVATE_NAMES = re.compile(r"\w\._[a-z]|\b_libsvm\b")


def borrowed_tests(ours, package=sklearn.svm, modules=("test_svm", "test_sparse")):
    """Those that use one of the classes in `ours` and no private name, from private copies of their modules."""
    uses_ours = re.compile(rf"\b({'|'.join(ours)})\b")
    tests = {}
    for module_name in modules:
        spec = importlib.util.find_spec(f"{package.__package__}.tests.{module_name}")
        module = importlib.util.module_from_spec(spec)
        with mock.patch.multiple(package, **ours):
            spec.loader.exec_module(module)
            # Some tests reach a class through its package, which is about to be restored.
            setattr(module, package.__name__.rpartition(".")[2], types.SimpleNamespace(**vars(package)))
        for name, test in vars(module).items():
            source = inspect.getsource(test) if name.startswith("test_") and inspect.isfunction(test) else ""
            if uses_ours.search(source) and not USES_PRIVATE_NAMES.search(source):
                tests[f"{module_name}__{name}"] = test
    return tests


def expect_failures(request, exceptions):
    """`exceptions` gives a reason for each pattern of tests' names."""
    for pattern, reason in exceptions.items():
        if re.search(pattern, request.node.name):
            request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
