"""Runs the programs that are compared, and formats their figures."""

import json
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]

TOLERANCE = 1e-6  # relative, between the two programs' results where nothing is sampled


class Failure(Exception):
    """A program failed, or the two programs disagree."""


def run(*command: str | Path) -> str:
    """Returns a command's output. Its chatter, such as XLA's on slow compilation, shows only if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Failure(f"{done.stderr}{' '.join(map(str, command))}: exit status {done.returncode}")
    return done.stdout


def run_json(*command: str | Path) -> Json:
    result: Json = json.loads(run(*command))
    return result


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def median_and_range(ratios: Sequence[float], digits: int) -> str:
    return f"{statistics.median(ratios):.{digits}f}× ({min(ratios):.{digits}f}–{max(ratios):.{digits}f})"


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    """Prints a Markdown table."""
    for cells in [headings, ["---"] * len(headings), *rows]:
        print("|", " | ".join(cells), "|")
