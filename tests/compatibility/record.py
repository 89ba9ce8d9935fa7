#!/usr/bin/env python3
"""Records what tests/cli/test_compatibility.py holds later versions to. It only adds."""

import argparse
import json
import os
import pickle
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import public_interface
from every_model import ESTIMATORS, KINDS, answers, make, rows, train_command
from records import FIXTURES, INTERFACE, predict_with_program
from sklearn.exceptions import ConvergenceWarning

TRAINING_ROWS = 36
NEW_ROWS = 6


def new_rows(name):
    return rows(name, NEW_ROWS, seed=1)[0].round(2)


def record_pickle(name):
    model = make(name).fit(*rows(name, TRAINING_ROWS))
    X = new_rows(name)
    (FIXTURES / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
    return {"rows": X.tolist(), "answers": answers(model, X).tolist()}


def record_model_file(kind, program):
    """From a table with names, scaled features and labels of text, so that the stored encoding has work to do."""
    X, y = rows(KINDS[kind], TRAINING_ROWS)
    targets = np.array(["ash", "elm", "oak"])[y] if y.dtype.kind == "i" else y
    names = [f"x{column}" for column in range(X.shape[1])]
    model = FIXTURES / f"{kind}.mercer"
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "rows.csv")
        np.savetxt(table, np.column_stack([X, targets]), "%s", ",", header=",".join([*names, "y"]), comments="")
        command = [program, *train_command(kind, table), "--normalize", "standard", "-o", model]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    csv = "".join(",".join(map(str, row)) + "\n" for row in [names, *new_rows(KINDS[kind])])
    return {"csv": csv, "predictions": predict_with_program(program, model, csv).tolist()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--afresh", action="store_true", help="forget all that is recorded: only before a release")
    if parser.parse_args().afresh:
        shutil.rmtree(FIXTURES, ignore_errors=True)
        INTERFACE.unlink(missing_ok=True)
    program = os.environ["MERCER_PROGRAM"]
    warnings.simplefilter("ignore", ConvergenceWarning)  # The fits are short on purpose.

    FIXTURES.mkdir(exist_ok=True)
    for name in [*ESTIMATORS, *KINDS]:
        file = FIXTURES / (f"{name}.mercer.json" if name in KINDS else f"{name}.pickle.json")
        if not file.exists():
            expected = record_model_file(name, program) if name in KINDS else record_pickle(name)
            file.write_text(json.dumps(expected) + "\n")
            print("recorded", file.stem)

    old = set(INTERFACE.read_text().splitlines()) if INTERFACE.exists() else set()
    new = public_interface.current(program) - old
    INTERFACE.write_text("".join(line + "\n" for line in sorted(old | new)))
    print(f"recorded {len(new)} new lines of the interface")


if __name__ == "__main__":
    main()
