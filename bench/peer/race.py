"""Times users' objectives under Gradus and under JAX, and prints a Markdown table.

    python race.py GRADUS [FILE.star ...] [--rounds 3] [--mean 2] [--least 0.5]

Without files, it times every script in objectives/. A speed-up is JAX's time over Gradus's, for one value
and gradient. The two programs alternate, and the table gives the median of the rounds' ratios, so that a
machine whose speed drifts favours neither. JAX gets the better of its two ways to compile a loop.

A script that Gradus refuses is reported and left out of the mean. The exit status is 1 if the programs
disagree, a timing fails, nothing runs, or the geometric mean or the least speed-up is below what was asked.
"""

import argparse
import math
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from programs import TOLERANCE, Failure, Json, duration, median_and_range, print_table, run_json

HERE = Path(__file__).parent
HEADINGS = ["Objective", "JAX", "Gradus", "Speed-up (range)", "JAX compilation", "Gradus set-up", "Gradus peak memory"]


@dataclass(frozen=True)
class Round:
    """What each program reports of one timing."""

    gradus: Json
    jax: Json

    @property
    def speed_up(self) -> float:
        return self.jax["seconds"] / self.gradus["seconds"]


def time_gradus(gradus: str, file: Path) -> Json:
    return run_json(gradus, "bench", file, "--route", "autodiff", "--no-verify", "--json")["routes"]["autodiff"]


def time_jax(file: Path) -> Json:
    command: list[str | Path] = [sys.executable, HERE / "scripts.py", file]
    runs = [run_json(*command)]
    if any(loop in file.read_text() for loop in ("scan(", "fixed_point(")):
        runs.append(run_json(*command, "--whole-loops"))
    return min(runs, key=lambda run: run["seconds"])


def race(gradus: str, file: Path, count: int) -> list[Round]:
    """Times the programs in turn, and fails unless they compute the same thing."""
    rounds = []
    for k in range(count):
        print(f"{file.stem}: round {k + 1} of {count}", file=sys.stderr)
        ours, peer = time_gradus(gradus, file), time_jax(file)
        for key in ("value", "gradient_norm"):
            if not math.isclose(ours[key], peer[key], rel_tol=TOLERANCE):
                raise Failure(f"the {key} is {ours[key]} by Gradus and {peer[key]} by JAX")
        rounds.append(Round(ours, peer))
    return rounds


def refusal(gradus: str, file: Path) -> str | None:
    """Returns Gradus's message if it cannot evaluate the script."""
    try:
        run_json(gradus, "eval", file, "--json")
    except Failure as failure:
        return str(failure).splitlines()[0]
    return None


def figures(rounds: list[Round]) -> list[str]:
    return [
        duration(statistics.median(r.jax["seconds"] for r in rounds)),
        duration(statistics.median(r.gradus["seconds"] for r in rounds)),
        median_and_range([r.speed_up for r in rounds], digits=2),
        duration(statistics.median(r.jax["compile_seconds"] for r in rounds)),
        duration(statistics.median(r.gradus["setup_seconds"] for r in rounds)),
        f"{statistics.median(r.gradus['peak_bytes'] for r in rounds) / 1e6:.0f} MB",
    ]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("gradus", help="the program to time")
    parser.add_argument("files", nargs="*", type=Path, default=sorted((HERE / "objectives").glob("*.star")))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--mean", type=float, default=0, help="fail if the geometric mean speed-up is below this")
    parser.add_argument("--least", type=float, default=0, help="fail if any speed-up is below this")
    args = parser.parse_intermixed_args()
    if args.rounds < 1:
        parser.error("--rounds must be 1 or more")
    for file in args.files:
        if not file.is_file():
            parser.error(f"there is no file {file}")
    return args


def main() -> None:
    args = arguments()
    rows: list[list[str]] = []
    speed_ups: list[tuple[float, str]] = []
    refusals: list[str] = []
    failures: list[str] = []
    blank = ["–"] * (len(HEADINGS) - 3)
    for file in args.files:
        if message := refusal(args.gradus, file):
            rows.append([file.stem, "–", "refused", *blank])
            refusals.append(f"- {file.stem} was refused: {message}")
            continue
        try:
            rounds = race(args.gradus, file, args.rounds)
        except Failure as failure:
            rows.append([file.stem, "–", "failed", *blank])
            failures.append(f"{file.stem}: {failure}")
            continue
        rows.append([file.stem, *figures(rounds)])
        speed_ups.append((statistics.median(r.speed_up for r in rounds), file.stem))

    print_table(HEADINGS, rows)
    if refusals:
        print("", *refusals, sep="\n")
    if speed_ups:
        mean = statistics.geometric_mean(ratio for ratio, _ in speed_ups)
        least, slowest = min(speed_ups)
        print(f"\n{len(speed_ups)} of {len(args.files)} ran.", end=" ")
        print(f"The geometric mean of their speed-ups is {mean:.2f}, and the least is {least:.2f} ({slowest}).")
        if mean < args.mean or least < args.least:
            failures.append(f"a mean of {args.mean} and a least speed-up of {args.least} were asked for")
    else:
        failures.append("no script ran")
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
