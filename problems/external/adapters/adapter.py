"""Offers the functions of a Python file to Gradus, by version 1 of the protocol in docs/external.md.

The binary carries this adapter and runs it with the arguments FILE [NAME=VALUE ...].
It needs Python 3.8 or later, and NumPy.
"""

from __future__ import annotations

import ast
import faulthandler
import os
import random
import signal
import sys
import time
import traceback
import types
import warnings
from typing import Any, Callable, TextIO
from urllib.parse import quote, unquote

try:
    import numpy as np
except ImportError as missing:
    print(
        "@gradus error", quote(f"{sys.executable} has no NumPy ({missing}): install it, or name another with --python")
    )
    sys.exit(1)

VERSION = 1
FUNCTIONS = ("objective", "gradient", "terms", "constraints", "equalities", "set_problem")
MAIN_BLOCK = 'Code that should run only as a script belongs under `if __name__ == "__main__":`.'
MAX_CALLS = 2000  # in one request for times, which bounds its reply

Value = Any  # an array of NumPy, JAX or PyTorch, a number, or a list or a dictionary of them


class Refusal(Exception):
    """A fault that the adapter finds, of which a traceback would say nothing more."""


def take_pipes() -> tuple[TextIO, TextIO]:
    """Move the pipes to Gradus out of reach. All prints, C's included, then go to standard error."""
    requests = os.fdopen(os.dup(0), encoding="ascii")
    replies = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def load(path: str, overrides: list[str]) -> types.ModuleType:
    """Import the file, in its own folder and under its own name, so that its main block does not run."""
    path = os.path.abspath(path)
    folder, name = os.path.dirname(path), os.path.splitext(os.path.basename(path))[0]
    with open(path, "rb") as file:  # as bytes, so that Python reads a BOM and a coding line itself
        tree = ast.parse(file.read(), path)
    for override in overrides:
        assign(tree, override)
    os.chdir(folder)
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    sys.argv[:] = [path]
    module = types.ModuleType("gradus_user" if name in sys.modules else name)
    module.__file__ = path
    sys.modules[module.__name__] = module  # where pickle and dataclasses look for it
    exec(compile(tree, path, "exec", dont_inherit=True), vars(module))
    return module


def assign(tree: ast.Module, override: str) -> None:
    """Replace the value of a top-level assignment, so that all which is computed from it follows."""
    name, _, text = (part.strip() for part in override.partition("="))
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        raise Refusal(f"--set {override}: the value must be a Python literal, such as 0.5, [1, 2] or 'a'") from None
    found = False
    for statement in tree.body:
        if not isinstance(statement, (ast.Assign, ast.AnnAssign)):
            continue
        for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
            if is_name(target, name):
                statement.value, found = literal(value, statement), True
            elif isinstance(target, ast.Tuple) and isinstance(statement.value, ast.Tuple):  # a, b = 1, 2
                for k, part in enumerate(target.elts):
                    if is_name(part, name) and len(target.elts) == len(statement.value.elts):
                        statement.value.elts[k], found = literal(value, statement), True
    if not found:
        raise Refusal(f"--set {override}: the file has no top-level assignment to {name}")


def is_name(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def literal(value: object, place: ast.stmt) -> ast.expr:
    """Return the syntax of a value. A list that replaces a call, such as np.zeros(3), becomes an array."""
    if isinstance(value, list) and isinstance(getattr(place, "value", None), ast.Call):
        return ast.parse(f"__import__('numpy').array({value!r}, float)", mode="eval").body
    return ast.parse(repr(value), mode="eval").body


def offer(module: types.ModuleType) -> dict[str, Callable[..., object]]:
    """Return the functions that Gradus may call. A value, such as start, is a function of no arguments."""
    names = vars(module)
    offered = {
        name: value
        for name, value in names.items()
        if callable(value) and (name in FUNCTIONS or name.startswith("stage_") and name.isascii())
        if value is not np.gradient  # which `from numpy import *` brings in
    }

    def current(name: str) -> Callable[[], object]:  # set_problem may change it
        return lambda: names[name]

    for name in ("start", "lower", "upper"):
        if name in names and not callable(names[name]):
            offered[name] = current(name)
    offered["constants"] = lambda: {
        name: value
        for name, value in names.items()
        if isinstance(value, (int, float)) and abs(value) < sys.float_info.max and name not in offered
    }
    return offered


def decode(words: list[str]) -> list[Value]:
    """Return the arguments in a request. The named arrays make one dictionary, which comes first."""
    named, plain = {}, []
    for word in words:
        name, _, rest = word.rpartition("=")
        kind, shape, values = rest.split(":")
        array = np.array(values.split(",") if values else [], dtype=np.int64 if kind == "int" else np.float64)
        value = array.reshape([int(n) for n in shape.split("x") if n])[()]  # with no axes, a scalar
        if name:
            named[unquote(name)] = value
        else:
            plain.append(value)
    return [named, *plain] if named else plain


def like(start: object, x: Value) -> object:
    """Return a fresh copy of x, which a function may change, in the kind of array that start is."""
    if isinstance(x, dict):
        starts = start if isinstance(start, dict) else {}
        keys = {str(key): key for key in starts}
        return {keys.get(name, name): like(starts.get(keys.get(name)), value) for name, value in x.items()}
    if "torch" in sys.modules and isinstance(start, sys.modules["torch"].Tensor):
        return (start if start.is_floating_point() else start.double()).new_tensor(x, requires_grad=start.requires_grad)
    if "jax" in sys.modules and hasattr(start, "block_until_ready"):
        return sys.modules["jax"].numpy.asarray(x)
    return x.copy()


def to_numpy(value: Value) -> Value:
    if isinstance(value, (list, tuple)):
        return [to_numpy(item) for item in value]
    if hasattr(value, "detach"):  # PyTorch
        return value.detach().cpu().numpy()
    if hasattr(value, "toarray"):  # SciPy's sparse matrices
        return value.toarray()
    if value is None or isinstance(value, (str, bytes, dict)):  # NumPy would take None for NaN, and "1" for 1
        raise Refusal(f"its result holds {type(value).__name__}, in place of numbers")
    return value


def encode_array(value: object) -> str:
    array = np.asarray(to_numpy(value))
    if np.iscomplexobj(array) and np.any(array.imag):
        raise Refusal("its result is complex")
    kind = "single" if array.dtype in (np.float32, np.complex64) else "double"
    try:
        values = array.real.astype(np.float64).ravel().tolist()
    except TypeError:
        raise Refusal(f"its result is {type(value).__name__}, and not numbers") from None
    return f"{kind}:{'x'.join(map(str, array.shape))}:{','.join(map(repr, values))}"


def encode(result: object) -> list[str]:
    """Return the words of a result: none, one array, a dictionary's arrays, or those of a ragged list."""
    if result is None:
        return []
    if isinstance(result, dict):
        return [f"{quote(str(name), safe='')}={encode_array(value)}" for name, value in result.items()]
    if isinstance(result, (list, tuple)) and len({np.shape(item) for item in to_numpy(result)}) > 1:
        return [encode_array(item) for item in result]
    return [encode_array(result)]


def wait(value: Value) -> None:
    """Wait until a result has been computed, since JAX and PyTorch return before that."""
    if hasattr(value, "block_until_ready"):
        value.block_until_ready()
    elif isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            wait(item)
    elif hasattr(value, "detach") and value.device.type != "cpu":
        getattr(sys.modules["torch"], value.device.type).synchronize()


def timed(function: Callable[..., object], arguments: Callable[[], list[Value]], seconds: float) -> list[str]:
    """Call a function until the time has passed, and return the time of each call and the last result."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while True:
        fresh = arguments()
        wait(fresh)
        began = time.perf_counter()
        result = function(*fresh)
        if "jax" in sys.modules or "torch" in sys.modules:
            wait(result)
        now = time.perf_counter()
        times.append(now - began)
        if now >= end or len(times) == MAX_CALLS:
            return [encode_array(times), *encode(result)]


def answer(words: list[str], module: types.ModuleType, offered: dict[str, Callable[..., object]]) -> list[str]:
    seconds = float(words.pop(1)) if words[0] == "time" else None
    name, given = words[1], decode(words[2:])

    def arguments() -> list[Value]:
        if name == "set_problem" or not given:
            return given
        return [like(getattr(module, "start", None), given[0]), *given[1:]]

    if seconds is not None:
        return timed(offered[name], arguments, seconds)
    result = offered[name](*arguments())
    return [] if name == "set_problem" else encode(result)


def describe(error: BaseException) -> str:
    """Return an error's traceback, without the adapter's own frames."""
    if isinstance(error, Refusal):
        return str(error)
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename in ("<gradus>", ast.__file__):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    if isinstance(error, EOFError):
        text += "Gradus gives the file no input, so input() cannot work.\n"
    if isinstance(error, FileNotFoundError):
        text += f"The file runs in its own folder, {os.getcwd()}."
    return text


def prepare() -> None:
    """Set the process up before the user's imports. The user's own settings prevail."""
    os.environ.setdefault("JAX_ENABLE_X64", "1")  # JAX would otherwise round x to float32
    os.environ.setdefault("MPLBACKEND", "Agg")  # so that pyplot.show does not wait for a window to close
    seed = int(os.environ.get("GRADUS_SEED", "1"))
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002 (it is the user's code that draws from the global generator)
    faulthandler.enable()  # a crash prints a traceback
    if sys.platform != "win32":
        faulthandler.register(signal.SIGTERM, chain=True)  # and so does a call that is stopped for taking too long


def main() -> None:
    requests, replies = take_pipes()

    def reply(*words: str) -> None:
        print("@gradus", *words, file=replies, flush=True)

    prepare()
    try:
        module = load(sys.argv[1], sys.argv[2:])
    except (Exception, SystemExit) as error:
        advice = MAIN_BLOCK if isinstance(error, (SystemExit, EOFError)) else ""
        reply("error", quote(describe(error) + advice, errors="replace"))
        return
    offered = offer(module)
    reply("ready", str(VERSION), *offered)
    for line in requests:
        words = line.split()
        try:
            reply("ok", *answer(words, module, offered))
        except Exception as error:
            reply("error", quote(describe(error), errors="replace"))
        except SystemExit as error:
            print(describe(error), end="", file=sys.stderr)
            raise
        if "gradient" in words[:3]:
            # From here on, differences and line searches try points that the user did not choose.
            warnings.filterwarnings("ignore", category=RuntimeWarning, append=True)


if __name__ == "__main__":
    main()
