"""The public interface as a set of lines. An addition only adds lines; a removal or a change takes one away."""

import ast
import dataclasses
import inspect
import re
import subprocess
from pathlib import Path

from every_model import ESTIMATORS, make, rows

import mercer

HEADERS = Path(__file__).resolve().parents[2] / "include" / "mercer"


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


def declarations(text):
    """Splits C++ at the ends of its outermost declarations, into each one's head and the text in its braces."""
    depth, start, body = 0, 0, None
    for mark in re.finditer(r"[(){};]", text):
        if mark[0] == "{" and depth == 0 and body is None:
            body = mark.start()
        depth += (mark[0] in "({") - (mark[0] in ")}")
        if depth == 0 and mark[0] in "};" and not text[mark.end() :].lstrip().startswith((",", "{")):
            head = " ".join(text[start : mark.start() if body is None else body].split())
            if head:
                yield head, "" if body is None else text[body + 1 : mark.start()]
            start, body = mark.end(), None


def scope_lines(scope, text, public=True):
    fields = 0
    for head, body in declarations(text):
        if access := re.match(r"(public|private|protected): ", head):
            public, head = access[1] == "public", head[access.end() :]
        head = re.sub(r"^template <.*?> (requires\(.*?\) )?", "", head)
        if not public or (re.fullmatch(r"class \w+", head) and not body) or "Impl" in head:
            continue
        if head.startswith("namespace"):
            yield from scope_lines(scope, body)
        elif enumeration := re.match(r"enum class (\w+)", head):
            yield from (f"{scope}::{enumeration[1]}::{name}" for name in re.findall(r"(?:^|,)\s*(\w+)", body))
        elif record := re.match(r"(class|struct) (\w+)", head):
            yield f"{scope}::{record[2]}"
            yield from scope_lines(f"{scope}::{record[2]}", body, record[1] == "struct")
        elif function := re.match(
            r"(?!std::function)([^=]*?(?:operator\S+?)?)\((.*?)(?: =|\) ?(?:const|:|noexcept|$)|\)$)", head
        ):
            # Parameters with defaults may be appended, so the line ends with the last one that has none.
            required = function[2].rpartition(",")[0] if function[0].endswith(" =") else function[2]
            yield f"{scope} has {function[1]}({required})"
        else:
            fields += "::" in scope and not head.startswith(("using", "static", "friend"))
            yield f"{scope} has {f'field {fields}: ' if fields else ''}{head.removesuffix(' =')}"


def header_lines():
    for header in HEADERS.iterdir():
        yield f"#include <mercer/{header.name}>"
        yield from scope_lines("mercer", re.sub(r"//.*|^#.*", "", header.read_text(encoding="utf-8"), flags=re.M))


def current(program):
    parts = {"python": python_lines(), "shell": program_lines(program), "c++": header_lines()}
    return {f"{part}: {line}" for part, lines in parts.items() for line in lines}
