"""Where the records are, and how the program's answers are read."""

import io
import subprocess
from pathlib import Path

import pandas as pd

INTERFACE = Path(__file__).with_name("interface.txt")
FIXTURES = Path(__file__).with_name("fixtures")


def predict_with_program(program, model, csv):
    done = subprocess.run([program, "predict", model, "-"], input=csv, capture_output=True, text=True, check=True)
    return pd.read_csv(io.StringIO(done.stdout))["prediction"].to_numpy()
