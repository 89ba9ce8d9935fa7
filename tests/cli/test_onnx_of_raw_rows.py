"""A model that the program trained takes the file's own columns in ONNX Runtime."""

import json

import numpy as np
import pandas as pd
import pytest

import mercer

pytest.importorskip("onnxruntime")
from onnx_checks import assert_same_answers, exported, outputs

pytestmark = pytest.mark.filterwarnings("ignore:.*(missing cells|unseen in training)")


@pytest.mark.parametrize(
    "command",
    [
        "svc --target tree --probability --normalize range",
        "svr --target height --normalize standard",
        "svr --target height --columns soil,side",
        "linear-svr --target height --normalize standard",
        "gp --target height --kernel matern(nu=0.3) --optimizer none",
        "kernel-ridge --target height --kernel matern(nu=0.3) --normalize standard --dtype float32",
        "svr --target height --normalize none --dtype float32",
        "mlp-regressor --target height --max-iter 5",
        "kde --columns girth,rain --normalize standard",
    ],
)
def test_text_missing_cells_and_units(command, program):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"soil": random.choice(["clay", "loam", "sand"], 90), "girth": random.normal(50, 9, 90).round(2)}
    )
    frame["side"], frame["rain"] = random.choice(["north", "süd"], 90), random.normal(900, 100, 90).round()
    frame["height"] = (frame.girth / 3 + 5 * (frame.soil == "loam") + (frame.side == "north")).round(2)
    frame["tree"] = pd.cut(frame.height, 3, labels=["ash", "elm", "oak"]).astype(str)
    frame.loc[3, "girth"], frame.loc[4, "soil"], frame.loc[5, "rain"], frame.loc[80, "soil"] = np.nan, "", -999, "peat"
    frame[:70].to_csv(program.folder / "trees.csv", index=False)
    kind, *options = command.split()
    program.run("train", kind, "trees.csv", *options, "--missing-marks=-999", "-o", "model")

    model = mercer.load(program.folder / "model")
    session = exported(model, program.folder)
    columns, precision = session.get_modelmeta().custom_metadata_map, np.float32 if "float32" in command else float
    inputs = {
        name: frame[json.loads(columns[name])].to_numpy(dtype)
        for name, dtype in (("X", precision), ("text", object))
        if name in columns
    }
    assert_same_answers(model, frame, outputs(session, **inputs))
