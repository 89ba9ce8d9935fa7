"""The graph's inputs, and their way from raw columns to a model's features."""

import json
from typing import Any

import numpy as np

from mercer import _core
from mercer._onnx.graph import Graph, Tensor
from mercer._support.schema import Column, Schema, feature_count


def features(graph: Graph, schema: Schema, dtype: np.dtype[Any]) -> Tensor:
    """As `schema.encode` does: one-hot encodes, fills missing cells with the means, and scales."""
    columns = schema["columns"]
    numeric = [column for column in columns if not column["categories"]]
    text = [column for column in columns if column["categories"]]
    for name, listed in (("X", numeric), ("text", text)):
        if listed:
            graph.metadata[name] = json.dumps([column["name"] for column in listed])

    parts = []
    if numeric or not text:
        x = graph.input("X", dtype, len(numeric) or feature_count(schema))
        for mark in _core.numbers_among_marks(schema.get("missing_marks")):
            x = x.replaced(x.op("Equal", mark), np.nan)
        parts.append(x.cast(np.float64) if text or schema["factors"] else x)
    if text:
        parts.append(_one_hot(graph, text))
        is_text = [bool(column["categories"]) for column in columns for _ in column["categories"] or [""]]
        x = parts[0].op("Concat", *parts[1:], axis=1).take(np.argsort(np.argsort(is_text, kind="stable")), axis=1)
    else:
        x = parts[0]
    if schema["means"] and schema["missing"] == "mean":
        x = x.replaced(x.op("IsNaN"), schema["means"])
    if schema["factors"]:
        x = (x - schema["offsets"]) * schema["factors"]
    # A float32 model's points were rounded after their scaling, and a training row must meet its point exactly.
    return x.cast(np.float32) if "float32" == schema["dtype"] == dtype else x


def _one_hot(graph: Graph, columns: list[Column]) -> Tensor:
    """A feature for each category. An empty cell makes those of its column NaN."""
    graph.metadata["categories"] = json.dumps([column["categories"] for column in columns])
    owners = [place for place, column in enumerate(columns) for _ in column["categories"]]
    cells = graph.input("text", object, len(columns))
    matches = cells.take(owners, axis=1).op("Equal", [name for column in columns for name in column["categories"]])
    return matches.cast(np.float64).replaced(cells.op("Equal", "").take(owners, axis=1), np.nan)
