"""LIBSVM text leaves out zeros, so a test file may have features that the training file never mentions."""

import numpy as np
import pytest
from every_model import KINDS, SCORED_KINDS, answers, rows, train_command
from sklearn.datasets import dump_svmlight_file

import mercer

SVMS = {"svc", "nu-svc", "svr", "nu-svr", "one-class"}


@pytest.mark.parametrize("kind", sorted(set(SCORED_KINDS) - SVMS))
def test_other_models_than_svms_leave_further_features_out(program, kind):
    X, y = rows(KINDS[kind], 60)
    wider = np.column_stack([X, np.ones(len(X))])
    for name, features in [("plain", X), ("wider", wider)]:
        dump_svmlight_file(features, y, str(program.folder / name), zero_based=False)
    train = train_command(kind, "plain")
    del train[3:5]  # The format has no --target.

    messages = program.run(*train, "--test", "wider", "-o", "model").stderr
    assert "the rest are left out" in messages
    assert "count as 0" not in messages
    assert program.run("predict", "model", "wider").stdout == program.run("predict", "model", "plain").stdout
    plain_scores, wider_scores = (program.json("score", "model", name) | {"seconds": 0} for name in ["plain", "wider"])
    assert wider_scores == plain_scores

    model = mercer.load(program.folder / "model")
    with pytest.warns(UserWarning, match="beyond 4 are left out"):
        np.testing.assert_allclose(answers(model, wider), answers(model, X), rtol=1e-9)
