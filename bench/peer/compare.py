"""Times Gradus beside the JAX peer, and prints a Markdown table.

    python compare.py GRADUS FOLDER [--workloads city dense] [--columns adjoint one-thread]

Within a round the two programs run back to back, and a ratio is the median of the rounds' ratios,
so that a machine whose speed drifts favours neither.
"""

import argparse
import math
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import workloads
from programs import TOLERANCE, Failure, Json, duration, median_and_range, print_table, run, run_json

STANDARD_ERRORS = 5  # that two sampled values may differ by


@dataclass(frozen=True)
class Workload:
    file: str
    flags: tuple[str, ...] = ()  # which both programs take


WORKLOADS = {
    "fire-rescue-sampled": Workload("fire-rescue.yaml", ("--samples", "2000")),
    "fire-rescue-exact": Workload("fire-rescue.yaml", ("--samples", "0")),
    "city": Workload("city.yaml"),
    "region": Workload("region.yaml"),
    "dense": Workload("dense.yaml"),
    "swarm": Workload("swarm.yaml"),
}

# The optional columns, with their headings.
COLUMNS = {
    "adjoint": "autodiff ÷ adjoint",
    "primitive": "primitive ÷ JAX",
    "one-thread": "One thread ÷ all",
    "value": "autodiff ÷ value alone",
    "memory": "Peak memory",
}


def check(name: str, ours: Json, peer: Json) -> str:
    """Fails unless the programs compute the same thing. `ours` is the result of `gradus eval`."""
    pairs = {"value": (ours["value"], peer["value"])}
    # The samples are independent, and a gradient's sampling error is not known.
    noise = math.sqrt(2) * ours.get("entropy_stderr", 0)
    if not noise:
        pairs["gradient norm"] = (math.hypot(*ours["gradient"]), peer["gradient_norm"])
    for what, (a, b) in pairs.items():
        if not math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=STANDARD_ERRORS * noise):
            raise Failure(f"{name}: the {what} is {a} by Gradus and {b} by the peer")
    if noise:
        return f"{abs(ours['value'] - peer['value']) / noise:.1f} s.e."
    return f"{max(abs(a - b) / abs(b) for a, b in pairs.values()):.0e}"


def measure(gradus: str, job: list[str], peer: Json, routes: list[str], one_thread: bool) -> dict[str, float]:
    """One round's figures. Those of a route that Gradus skips are left out."""
    timed = run_json(gradus, "bench", *job, "--json", "--route", ",".join(routes))["routes"]
    ours = timed["autodiff"]["seconds"]
    figures = {
        "jax": peer["seconds"],
        "gradus": ours,
        "ratio": peer["seconds"] / ours,
        "value": ours / timed["autodiff"]["value_only"]["seconds"],
        "memory": timed["autodiff"]["peak_bytes"] / 1e6,
    }
    if "adjoint" in timed:
        figures["adjoint"] = ours / timed["adjoint"]["seconds"]
    if "primitive" in timed:
        figures["primitive"] = timed["primitive"]["seconds"] / peer["seconds"]
    if one_thread:
        alone = run_json(gradus, "bench", *job, "--json", "--route", "autodiff", "--threads", "1", "--no-verify")
        figures["one-thread"] = alone["routes"]["autodiff"]["seconds"] / ours
    return figures


def row(name: str, gradus: str, folder: Path, rounds: int, columns: list[str]) -> list[str]:
    job = [str(folder / WORKLOADS[name].file), *WORKLOADS[name].flags]
    reference = run_json(gradus, "eval", *job, "--json")
    routes = ["autodiff"]
    if "entropy" in reference:  # games have neither of these
        routes += [route for route in ("adjoint", "primitive") if route in columns]
    series: dict[str, list[float]] = defaultdict(list)
    for k in range(rounds):
        print(f"{name}: round {k + 1} of {rounds}", file=sys.stderr)
        peer = run_json(sys.executable, Path(__file__).with_name("peer.py"), *job)
        apart = check(name, reference, peer)
        for key, figure in measure(gradus, job, peer, routes, "one-thread" in columns).items():
            series[key].append(figure)
        routes = [route for route in routes if route == "autodiff" or route in series]
    median = {key: statistics.median(figures) for key, figures in series.items()}
    ratio = median_and_range(series["ratio"], digits=1)
    extras = [
        "–" if key not in median else f"{median[key]:.0f} MB" if key == "memory" else f"{median[key]:.2f}"
        for key in columns
    ]
    return [name, duration(median["jax"]), duration(median["gradus"]), ratio, apart, *extras]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("gradus", help="the program to time")
    parser.add_argument("folder", type=Path, help="where to write the workloads")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=[])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be 1 or more")
    workloads.write(args.folder)
    (args.folder / "fire-rescue.yaml").write_text(run(args.gradus, "examples", "fire-rescue"))
    headings = ["Workload", "JAX", "Gradus", "Speed-up (range)", "Apart by", *(COLUMNS[c] for c in args.columns)]
    rows = [row(name, args.gradus, args.folder, args.rounds, args.columns) for name in args.workloads]
    print_table(headings, rows)


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
