"""What was released keeps working: its names and flags, its model files and its pickles.

`make record-interface` records what is new.
"""

import io
import json
import pickle
import shutil

import numpy as np
import pandas as pd
import public_interface
import pytest
from every_model import ESTIMATORS, KINDS, answers, as_the_program_predicts
from numpy.testing import assert_allclose
from records import FIXTURES, INTERFACE, checkpointed_fit, predict_with_program

import mercer


def recorded(suffix):
    return pytest.mark.parametrize("file", sorted(FIXTURES.glob("*" + suffix)), ids=lambda file: file.stem)


def expected_of(file):
    return json.loads(file.with_name(file.name + ".json").read_text())


def assert_same(actual, expected):
    if isinstance(expected[0], str):
        assert list(actual) == expected
    else:
        assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_no_name_signature_or_flag_is_gone_or_changed(program):
    released = set(INTERFACE.read_text().splitlines())
    assert {line.partition(":")[0] for line in released} == {"python", "shell"}
    assert sorted(released - public_interface.current(program.path)) == []


def test_every_kind_and_estimator_has_a_fixture():
    wanted = [f"{kind}.mercer" for kind in KINDS] + [f"{name}.pickle" for name in ESTIMATORS]
    assert [name for name in wanted if not (FIXTURES / name).exists()] == [], "run `make record-interface`"


@recorded(".mercer")
def test_an_old_model_file_predicts_as_it_did(file, program):
    expected = expected_of(file)
    assert_same(predict_with_program(program.path, file, expected["csv"]), expected["predictions"])
    model = mercer.load(file)
    assert type(model).__name__ == KINDS[file.stem]
    assert_same(as_the_program_predicts(model, pd.read_csv(io.StringIO(expected["csv"]))), expected["predictions"])


@recorded(".pickle")
def test_an_old_pickle_answers_as_it_did(file):
    expected = expected_of(file)
    model = pickle.loads(file.read_bytes())
    assert_same(answers(model, np.array(expected["rows"])), expected["answers"])
    # It fails here if the class has gained a parameter that old objects lack.
    assert type(model)(**model.get_params(deep=False)).get_params().keys() == model.get_params().keys()


@recorded(".checkpoint")
def test_a_fit_goes_on_from_an_old_checkpoint(file, tmp_path):
    """A checkpoint whose fingerprint no longer matches is refused."""
    shutil.copy(file, tmp_path / "state")
    model, X = checkpointed_fit(file.stem, tmp_path / "state")
    assert_allclose(answers(model, X), expected_of(file), atol=5e-3)
    if file.stem == "NuSVC":
        assert model.n_iter_.sum() < checkpointed_fit(file.stem, None)[0].n_iter_.sum() / 2
