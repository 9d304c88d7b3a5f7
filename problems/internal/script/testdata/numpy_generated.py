"""Draws random expressions, and writes what NumPy and SciPy make of them.

    python numpy_generated.py [SEED COUNT] > numpy_generated.tsv

The expressions mix masks, integers and floats; arrays, lists and plain numbers; empty arrays, NaN and
negative axes; and arguments by position and by name. Each is valid in Python and in a script.

The first lines define the arrays, as `name = source`. Each other line has five fields: the source;
`must` if a script has to accept it, or `may` if it may refuse; NumPy's kind of element (b, i or f);
the shape; and the elements.
"""
import functools
import random
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

ARRAYS = {
    "bv": "array([True, False, True])",
    "bw": "array([False, False, True])",
    "bm": "array([[True, False, False], [False, False, True]])",
    "bs": "array([[True, True, False], [False, True, True], [True, False, True]])",
    "iv": "array([2, 0, 1])",
    "iw": "array([-7, 6, 3])",
    "im": "array([[1, 0, 1], [5, -2, 2]])",
    "fv": "array([1.0, -2.5, 0.3])",
    "fw": "array([1000.0, 0.5, 8.0])",
    "fn": "array([nan, 0.0, -inf])",
    "fm": "array([[0.7, -1.5, 2.5], [0.0, 3.0, 0.1]])",
    "ft": "array([[[1.5, -2.0, 3.0]], [[0.25, 3.0, -1.0]]])",
    "be": "array([True])[:0]",
    "ie": "array([[1, 2, 3]])[:0]",
    "fe": "array([])",
}
PLAIN = ["True", "False", "0", "1", "2", "(-3)", "0.1", "1.0", "2.5", "(-0.5)", "nan", "inf",
         "[True, False, True]", "[1, 0, 2]", "[0.5, 2, True]", "[[1], [0]]", "[2]"]

UNARY = """abs sign square negative exp expm1 log log2 log10 log1p sqrt tanh sigmoid softplus floor ceil round
    array ravel transpose diag trace zeros_like ones_like shape len""".split()
BINARY = """add subtract multiply divide power maximum minimum logaddexp mod floor_divide greater less equal
    not_equal greater_equal less_equal logical_and logical_or bitwise_and bitwise_or dot matmul outer""".split()
ARITHMETIC = [f"(A {operator} B)" for operator in "+ + - * * / // % ** @ & |".split()]
COMPARISONS = [f"(A {operator} B)" for operator in "== != < <= > >=".split()]
REDUCTIONS = "sum prod mean var std max min amax amin all any logsumexp".split()
AXES = ["0", "1", "-1", "-2", "None", "(0,)", "(-1, 0)", "()"]

# In a form, A, B and C stand for operands, X for an axis, and N for a small integer.
FORMS = [
    *(f"{name}(A)" for name in UNARY + REDUCTIONS),
    *(f"{name}(A, B)" for name in BINARY),
    *2 * (ARITHMETIC + COMPARISONS),
    *(f"{name}(A, axis=X{keep})" for name in REDUCTIONS for keep in ("", ", keepdims=True")),
    *(f"{name}(A, X)" for name in REDUCTIONS if name not in ("max", "min")),
    *(f"array(A).{name}(axis=X)" for name in REDUCTIONS[:7] + ["all", "any"]),
    *4 * ["A[B]", "fv[A]", "fm[:, A]", "([0.5] * A)"],
    "A[N]", "A[N:]", "A[::-1]", "A[None]", "A[..., N]", "A[B, C]", "[3.0, 4.5, 6.0][A]", "(-A)", "(~A)", "array(A).T",
    "where(A, B, C)", "clip(A, B, C)", "clip(A, None, B)", "cumsum(A)", "cumsum(A, X)", "diff(A)", "diff(A, N, X)",
    "roll(A, N)", "roll(A, N, X)", "stack([A, B], X)", "concatenate([A, B])", "concatenate((A, B), X)", "array([A, B])",
    "expand_dims(A, X)", "reshape(A, (-1, 1))", "broadcast_to(A, (2, 3))", "full((3,), A)", "array(A, float)",
    "norm(A)", "norm(A, 1, X)", "norm(A, 3, X, True)", "norm(A, inf, axis=X)", "softmax(A, X)", "log_softmax(A, X)",
    "arange(A)", "arange(N, A, B)", "linspace(A, B, N)", "eye(N, N)", "[v for v in A]", "(A if B else C)",
    "scan(lambda c, v: (c + v, c), A, B)[N]", "scan(lambda c, v: (c | v, v), A, B)[N]",
    "scan(lambda c, v: ((c[1], c[0] * v), c[0]), (A, B), C)[1]", "scan(lambda c, v: (maximum(c, v), c), A, B, None, True)[1]",
]
# These use places and parameters that scripts need not have, but must not misread.
DOUBTFUL_FORMS = [
    *(f"{name}(A, X, {third})" for name in ("sum", "mean", "logsumexp") for third in ("float", "2.0", "fv", "None")),
    "max(A, X)", "min(A, X)", "array(A).max(X)", "var(A, X, None, None, 1)", "std(A, ddof=1)", "round(A, 1)", "diag(A, 1)",
    "trace(A, 1)", "eye(3, 3, 1)", "linspace(0, 1, 4, False)", "norm(A, N)", "roll(A, (1, 1), (0, 1))", "(A ^ B)", "(A << 1)",
]
MAX_SIZE = 18  # elements of a result


def scan(step: Callable[[Any, Any], tuple[Any, Any]], carry: Any, xs: Any, _length: None = None,
         reverse: bool = False) -> tuple[Any, Any]:
    """jax.lax.scan as a Python loop. It fails, as JAX does, if the carry changes its shape or kind."""
    def signature(value: Any) -> list[tuple[Any, ...]]:
        return [(np.shape(v), np.asarray(v).dtype) for v in (value if isinstance(value, tuple) else (value,))]

    carry = tuple(map(np.asarray, carry)) if isinstance(carry, tuple) else np.asarray(carry)
    order, first, ys = -1 if reverse else 1, signature(carry), []
    for x in np.asarray(xs)[::order]:
        carry, y = step(carry, x)
        if signature(carry) != first:
            raise TypeError("the carry changed")
        ys.append(y)
    return carry, np.stack(ys[::order])


def like_python(rounding: Callable[[Any], Any]) -> Callable[..., Any]:
    """Returns NumPy's rounding of arrays, which for one finite number gives an integer, as Python's does."""
    def rounded(x: Any, *more: Any) -> Any:
        y = rounding(x, *more)
        return int(y) if np.ndim(y) == 0 and np.isfinite(y) and not more else y
    return rounded


def on_floats(f: Callable[..., Any]) -> Callable[..., Any]:
    """Returns f for a finite first argument, as floats. Scripts define softmax for masks of −∞ too."""
    def checked(x: Any, *more: Any) -> Any:
        return f(np.asarray_chkfinite(x, float), *more)
    return checked


@functools.cache
def names() -> dict[str, Any]:
    known = {name: getattr(np, name) for name in dir(np) if not name.startswith("_")}
    known |= {name: like_python(known[name]) for name in ("floor", "ceil", "round")}
    known |= {"softmax": on_floats(special.softmax), "log_softmax": on_floats(special.log_softmax),
              "logsumexp": special.logsumexp, "sigmoid": special.expit, "softplus": lambda x: np.logaddexp(0, x),
              "norm": np.linalg.norm, "scan": scan}
    return known | {name: eval(source, known) for name, source in ARRAYS.items()}


class Case(NamedTuple):
    source: str
    value: Any
    doubtful: bool = False


def is_comparable(form: str, operands: list[Case], value: Any) -> bool:
    """Leaves out what docs/scripts.md lists as different, and NumPy's narrow or wrapping types."""
    array = np.asarray(value)
    values = [operand.value for operand in operands]
    # A script's scalars are Python's, whose booleans are integers and which equal no list.
    on_boolean_scalars = form in ("(A + B)", "(A * B)", "abs(A)") and isinstance(value, np.bool_)
    compares_with_list = (form in COMPARISONS and any(isinstance(v, list | tuple) for v in values)
                          and any(np.isscalar(v) for v in values))
    scipy_adds_axes = form.startswith("logsumexp") and (np.ndim(values[0]) == 0 or np.size(values[0]) == 0)
    blas_skips_nan = form == "dot(A, B)" and any(np.ndim(v) == 0 and v == 0 for v in values)
    array_without_axes = isinstance(value, np.ndarray) and value.ndim == 0
    ordinary_type = array.dtype in (bool, np.int64, np.float64)
    may_wrap = array.dtype == np.int64 and np.any(np.abs(array) > 1e6)
    differs = on_boolean_scalars or compares_with_list or scipy_adds_axes or blas_skips_nan or array_without_axes or may_wrap
    return ordinary_type and array.size <= MAX_SIZE and not differs


def is_doubtful(form: str, operands: list[Case]) -> bool:
    """Whether a script may refuse. Its scalars are plain numbers, with no axis, no method and no ~."""
    needs_array = "X" in form or form in ("array(A).T", "(~A)", "(-A)", "len(A)")
    on_scalar = needs_array and np.isscalar(operands[0].value)
    return form in DOUBTFUL_FORMS or on_scalar or any(operand.doubtful for operand in operands)


def draw(rng: random.Random, depth: int) -> Case:
    """Returns an expression that NumPy accepts, with calls nested up to a depth."""
    if depth == 0:
        source = rng.choice(list(ARRAYS) if rng.random() < 0.65 else PLAIN)
        return Case(source, eval(source, names()))
    while True:
        form = rng.choice(DOUBTFUL_FORMS if rng.random() < 0.03 else FORMS)
        for _ in range(10):  # so that forms which are hard to satisfy are not rare
            operands = {letter: draw(rng, rng.randrange(depth)) for letter in "ABC" if letter in form}
            source = fill(rng, form, operands)
            try:
                value = eval(source, names())
                if is_comparable(form, list(operands.values()), value):
                    return Case(source, value, is_doubtful(form, list(operands.values())))
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
                continue


def fill(rng: random.Random, form: str, operands: dict[str, Case]) -> str:
    def text(letter: str) -> str:
        if letter in operands:
            return operands[letter].source
        return rng.choice({"X": AXES, "N": ["0", "1", "2", "-1"]}.get(letter, [letter]))
    return "None".join("".join(map(text, part)) for part in form.split("None"))


def main(seed: int = 1, count: int = 3000) -> None:
    warnings.simplefilter("ignore")
    rng = random.Random(seed)
    for name, source in ARRAYS.items():
        print(name, "=", source)
    seen: set[str] = set()
    while len(seen) < count:
        case = draw(rng, rng.choice([1, 1, 2, 2, 3]))
        if case.source not in seen:
            seen.add(case.source)
            array = np.asarray(case.value)
            print(case.source, "may" if case.doubtful else "must", array.dtype.kind, " ".join(map(str, array.shape)),
                  " ".join(f"{v:.13g}" for v in array.astype(float).flat), sep="\t")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
