"""Solves Gradus scripts with IPOPT, through CasADi.

    python ipopt.py FILE.star...

Each script is run as Python on a flat symbolic x. Prints one JSON object for each, whose time leaves out
building the problem and its derivatives.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # more threads only slow it

import casadi
import numpy as np

FROM_NUMPY = ("arange", "array", "concatenate", "full", "inf", "linspace", "ones", "pi", "zeros")
FROM_CASADI = ("cos", "exp", "log", "sin", "sqrt")
# Gradus's tolerance, and bounds that hold exactly, as they do in Gradus.
SETTINGS = {"print_level": 0, "sb": "yes", "tol": 1e-9, "bound_relax_factor": 0}


def run_script(file: Path) -> dict[str, Any]:
    """Returns the names that a script defines."""
    names: dict[str, Any] = {name: getattr(np, name) for name in FROM_NUMPY}
    names |= {name: getattr(casadi, name) for name in FROM_CASADI} | {"sum": casadi.sum1}
    exec(file.read_text(), names)
    return names


def column(script: dict[str, Any], name: str, x: casadi.SX) -> casadi.SX:
    """Returns the elements of the script's constraints or equalities, of which there may be none."""
    parts = script[name](x) if name in script else []
    return casadi.SX(casadi.vertcat(*parts) if isinstance(parts, list) else parts)


def solve(file: Path) -> dict[str, Any]:
    script = run_script(file)
    start = np.ravel(script["start"])
    x = casadi.SX.sym("x", start.size)
    below, zero = column(script, "constraints", x), column(script, "equalities", x)
    problem = {"x": x, "f": script["objective"](x), "g": casadi.vertcat(below, zero)}
    solver = casadi.nlpsol("solver", "ipopt", problem, {"print_time": 0, "ipopt": SETTINGS})
    began = time.perf_counter()
    best = solver(
        x0=start,
        lbx=script.get("lower", -np.inf),
        ubx=script.get("upper", np.inf),
        lbg=[-np.inf] * below.numel() + [0] * zero.numel(),
        ubg=0,
    )
    seconds, stats = time.perf_counter() - began, solver.stats()
    return {
        "file": file.name,
        "value": float(best["f"]),
        "status": stats["return_status"],
        "iterations": stats["iter_count"],
        "evaluations": stats["n_call_nlp_f"],
        "seconds": seconds,
    }


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print(json.dumps(solve(Path(argument))))
