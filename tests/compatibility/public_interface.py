"""The interface of Python and the shell, as lines. An addition only adds lines; any other change takes one away."""

import ast
import dataclasses
import inspect
import re
import subprocess
from pathlib import Path

from every_model import ESTIMATORS, make, rows

import mercer


def is_ours(value):
    return getattr(value, "__module__", "").startswith("mercer")


def signature_lines(name, function):
    parameters = [item for item in inspect.signature(function).parameters.values() if item.name != "self"]
    # All on one line, so that a new parameter without a default is a change.
    required = [item.name for item in parameters if item.default is item.empty and item.kind < item.VAR_POSITIONAL]
    required += [item.name for item in parameters if item.default is item.empty and item.kind == item.KEYWORD_ONLY]
    yield f"{name}({', '.join(required)})"
    for place, item in enumerate(parameters, 1):
        if item.kind < item.VAR_POSITIONAL and item.default is not item.empty:
            yield f"{name} parameter {place} is {item.name}"
        if item.default is not item.empty:
            yield f"{name} takes {item.name}={item.default!r}"


def object_lines(name, value):
    if not callable(value):
        yield name
        return
    yield from signature_lines(name, value)
    if not inspect.isclass(value):
        return
    if dataclasses.is_dataclass(value):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(value) if not field.name.startswith("_"))
    # What scikit-learn's and SciPy's base classes bring is theirs to change.
    for member in {member for base in filter(is_ours, value.__mro__) for member in vars(base)}:
        if not member.startswith("_") and not re.fullmatch(r"set_\w+_request", member):
            function = inspect.unwrap(getattr(value, member))
            if inspect.isfunction(function):
                yield from signature_lines(f"{name}.{member}", function)
            else:
                yield f"{name}.{member}"


def torch_lines():
    """From the source, since PyTorch may be absent."""
    source = ast.parse(Path(mercer.__file__).with_name("torch.py").read_text(encoding="utf-8"))
    for node in source.body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            names = dict(vars(mercer.kernels))
            exec("from __future__ import annotations\n" + ast.unparse(node), names)
            yield from signature_lines(f"mercer.torch.{node.name}", names[node.name])


def python_lines():
    yield from torch_lines()
    for module in (mercer, mercer.kernels):
        for name in module.__all__:
            yield from object_lines(f"{module.__name__}.{name}", getattr(module, name))
    for name in ESTIMATORS:
        fitted = vars(make(name).fit(*rows(name, 60)))
        yield from (f"mercer.{name}.{attribute}" for attribute in fitted if re.fullmatch(r"[^_]\w*_", attribute))


def program_lines(program, *command):
    """Every command and flag, as --help lists them."""
    text = subprocess.run([program, *command, "--help"], capture_output=True, text=True, check=True).stdout
    options, _, subcommands = text.replace("SUBCOMMANDS:", "Subcommands:").partition("Subcommands:")
    name = " ".join(["mercer", *command])
    yield name
    for flags in re.findall(r"^ {2,10}(-[\w-]+(?:, *-[\w-]+)*)", options, re.M):
        yield from (f"{name} {flag.strip()}" for flag in flags.split(","))
    for subcommand in re.findall(r"^  (\S+)", subcommands, re.M):
        yield from program_lines(program, *command, subcommand)


def current(program):
    parts = {"python": python_lines(), "shell": program_lines(program)}
    return {f"{part}: {line}" for part, lines in parts.items() for line in lines}
