"""Runs an exported model in ONNX Runtime, and holds it to the model's own answers."""

import numpy as np
import onnx
import onnxruntime
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier, is_outlier_detector

import mercer

METHODS = ("predict", "decision_function", "predict_proba", "score_samples")


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def exported(model, folder, **options):
    path = folder / "model.onnx"
    mercer.to_onnx(model, path, **options)
    onnx.checker.check_model(path, full_check=True)
    assert [opset.domain for opset in onnx.load(path).opset_import] == [""]
    return session_of(path)


def outputs(session, **inputs):
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, inputs), strict=True))


def assert_same_answers(model, X, found):
    """Labels are equal. Values agree to 1e-4, or that fraction of their spread if it is under 1."""
    assert set(found) == {name for name in METHODS if hasattr(model, name)}
    for name, values in found.items():
        expected = getattr(model, name)(X)
        assert values.shape == expected.shape
        if name == "predict" and (is_classifier(model) or is_outlier_detector(model)):
            assert_array_equal(values, expected)
            continue
        spread = np.ptp(expected[np.isfinite(expected)]) or 1
        assert_allclose(values, expected, atol=1e-4 * min(spread, 1), rtol=4 * np.finfo(values.dtype).eps, err_msg=name)


def assert_exports(model, X, folder, **options):
    assert_same_answers(model, X, outputs(exported(model, folder, **options), X=X))
