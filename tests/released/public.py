"""Drive and describe citetrace as a user's program can: by `__all__`, the command line and HTTP."""

import inspect
import io
import json
import os
import re
import runpy
import subprocess
import sys
import time
import typing
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import httpx
import pytest
from pydantic import BaseModel

import citetrace

FIXTURES = Path(__file__).parent / "fixtures"
READER = "HuggingFaceTB/SmolLM2-135M-Instruct"
DETECTORS = ["reread", "fast", "replay", "factum", "lightgbm"]
PROMPT, EXPECTED = "The forest has a trunk. It is part of a", " tree"


@dataclass(frozen=True)
class Run:
    status: int
    out: str
    err: str


def command(*arguments):
    """Run `python -m citetrace` in this process."""
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    status = 0
    with mock.patch("sys.argv", ["citetrace", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            runpy.run_module("citetrace", run_name="__main__")
        except SystemExit as stop:
            status = stop.code or 0
    out.flush()
    err.flush()
    return Run(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def succeed(*arguments):
    """Run a command that must exit with 0, and give its output."""
    run = command(*arguments)
    assert run.status == 0, run.err
    return run.out


@contextmanager
def serving(folder):
    """Serve the folder's reread detector on a free loopback port, and give a client once it is ready."""
    log = folder / "server.log"
    arguments = [sys.executable, "-m", "citetrace", "serve", "--port", "0", "--detector", "detectors/reread.json"]
    environment = {name: value for name, value in os.environ.items() if name != "CITETRACE_API_KEY"}
    with log.open("w") as stream:
        server = subprocess.Popen(arguments, cwd=folder, env=environment, stdout=stream, stderr=stream)
    deadline = time.monotonic() + 180

    def wait():
        assert server.poll() is None, log.read_text()
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)

    try:
        while not (address := re.search(r"http://127\.0\.0\.1:\d+", log.read_text())):
            wait()
        with httpx.Client(base_url=address[0], timeout=120, trust_env=False) as client:
            while client.get("/health").status_code != 200:
                wait()
            yield client
    finally:
        server.kill()
        server.wait()
        log.unlink()


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def assert_holds(now, released, tolerance=0.0, where="$"):
    """Assert that every released value is still there. Objects may have gained fields."""
    if isinstance(released, dict):
        assert isinstance(now, dict), where
        for name, value in released.items():
            assert name in now, f"{where}.{name} is gone"
            assert_holds(now[name], value, tolerance, f"{where}.{name}")
    elif isinstance(released, list):
        assert isinstance(now, list), where
        assert len(now) == len(released), f"{where} has {len(now)} items, not {len(released)}"
        for index, value in enumerate(released):
            assert_holds(now[index], value, tolerance, f"{where}[{index}]")
    elif isinstance(released, float):
        assert now == pytest.approx(released, abs=tolerance, rel=tolerance), f"{where} is {now}, not {released}"
    else:
        assert now == released, f"{where} is {now!r}, not {released!r}"


def assert_same_results(now, released):
    """Compare results to 1e-3, but for the wording of warnings and errors."""
    assert len(now) == len(released)
    for result, stored in zip(now, released, strict=True):
        assert stored.keys() <= result.keys()
        kept = {name: value for name, value in stored.items() if name not in ("warnings", "error")}
        assert_holds(result, kept, 1e-3, stored["id"])


# An interface is a set of one-line facts, so that a failure names what was lost.
# Those that begin with REQUIRED are demands on the caller: they may go, and none may be added.
REQUIRED = "required: "


def python_interface():
    facts = set()
    for name in citetrace.__all__:
        value = getattr(citetrace, name)
        facts.add(name)
        if not inspect.isclass(value):
            facts.update(_signature(name, value))
        elif issubclass(value, Exception):
            facts.update(f"{name} is a {base.__name__}" for base in value.__mro__ if base.__module__ == "builtins")
        else:
            facts.update(_members(name, value))
    return facts


def _members(path, cls):
    inherited = set(dir(BaseModel)) if issubclass(cls, BaseModel) else set()
    for name in set(dir(cls)) - inherited:
        if not name.startswith("_") or name in ("__init__", "__call__", "_repr_html_"):
            member = getattr(cls, name)
            yield f"{path}.{name}"
            if callable(member):
                yield from _signature(f"{path}.{name}", member)
    if inherited:
        yield from _fields(path, cls)


def _fields(path, annotation):
    """Name nested fields by their path, since their classes are private."""
    if typing.get_origin(annotation) is typing.Literal:
        yield from (f"{path} may be {value!r}" for value in typing.get_args(annotation))
    elif parts := typing.get_args(annotation):
        for part in parts:
            yield from _fields(path, part)
    elif inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield f"{path}.{name}"
            if field.is_required():
                yield f"{REQUIRED}{path}.{name}"
            yield from _fields(f"{path}.{name}", field.annotation)


def _signature(path, function):
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for position, parameter in enumerate(parameters):
        name, kind = f"{path}({parameter.name})", parameter.kind
        if kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{path} is {kind.description}"
            continue
        if kind != parameter.KEYWORD_ONLY:
            yield f"{name} at position {position}"
        if kind != parameter.POSITIONAL_ONLY:
            yield f"{name} by keyword"
        yield REQUIRED + name if parameter.default is parameter.empty else f"{name} = {parameter.default!r}"


def command_interface():
    """Read the commands, flags and choices from `--help`."""
    overview = succeed("--help")
    facts = set(_flags("citetrace", overview))
    for name in re.findall(r"^  ([a-z][\w-]*)", overview.partition("Commands:")[2], re.MULTILINE):
        facts |= {name, *_flags(name, succeed(name, "--help"))}
    return facts


def _flags(name, page):
    for entry in re.split(r"\n  (?=-)", page.partition("Options:")[2])[1:]:
        words = re.split(r"\s{2}|\n", entry)[0].replace(", ", " ").split()
        flags = [word for word in words if word.startswith("-")]
        value = next((word for word in words if word not in (*flags, "/")), "")
        for flag in flags:
            yield f"{name} {flag} {'VALUE' if value else 'alone'}"
            if "|" in value:
                yield from (f"{name} {flag} may be {choice}" for choice in value.strip("<>[]").split("|"))
            if re.search(r"\brequired\]", entry):
                yield f"{REQUIRED}{name} {flag}"


def http_interface(client):
    """Read the routes, statuses and request fields from `/openapi.json`."""
    description, facts = client.get("/openapi.json").json(), set()
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            facts |= {route, *(f"{route} answers {status}" for status in operation["responses"])}
            if body := operation.get("requestBody"):
                schema = body["content"]["application/json"]["schema"]
                facts.update(_request_fields(f"{route} body", schema, description["components"]["schemas"]))
    return facts


def _request_fields(path, schema, schemas):
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    if "type" in schema:
        yield f"{path} may be {schema['type']}"
    if "default" in schema:
        yield f"{path} = {schema['default']!r}"
    yield from (f"{REQUIRED}{path}.{name}" for name in schema.get("required", ()))
    for option in schema.get("anyOf", ()):
        yield from _request_fields(path, option, schemas)
    if "items" in schema:
        yield from _request_fields(f"{path}[]", schema["items"], schemas)
    for name, field in schema.get("properties", {}).items():
        yield from _request_fields(f"{path}.{name}", field, schemas)
