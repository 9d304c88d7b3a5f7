"""Writes the reference values that the tests of problems/incentive compare Gradus with.

    python reference.py EXAMPLES OUTPUT.json

EXAMPLES is the folder of built-in scenarios. Nothing here runs Gradus or states a derivative by hand: the
soft Bellman equation is iterated, the forward algorithm visits every possible sequence, and JAX
differentiates both as they are written. SciPy's L-BFGS-B finds each optimum from the best of many points.
"""

import argparse
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy import optimize
from scipy.stats import qmc

import model

jax.config.update("jax_enable_x64", True)

# The payments at which each scenario is evaluated.
POINTS = {
    "fire-rescue": [[0.0], [1.0], [2.91], [5.0], [50.0]],
    "behavior-comparison": [[0.0], [1.0], [5.0]],
    "three-types": [[0.3, 0.2, 0.2, 0.1]],
}

CONTRACTION = 1e-18  # value iteration shrinks its error by this factor, which takes it below rounding
CANDIDATES = 32  # the points from which the best start is picked; Sobol's sequence needs a power of two
STATIONARY = 1e-7  # the largest projected gradient that is accepted at an optimum


def chain(m: model.Incentive, follower: model.Follower, x: Array) -> Array:
    """Returns P(next state | state) under the follower's policy at the payments x."""
    transitions = np.stack([p.toarray() for p in follower.transitions], 1)  # [state, action, next]
    rewards = jnp.ravel(follower.rewards).at[m.paid].add(x).reshape(follower.rewards.shape)

    def action_values(v: Array) -> Array:
        return rewards + follower.discount * (transitions @ v)

    def sweep(_: int, v: Array) -> Array:
        return m.temperature * jax.nn.logsumexp(action_values(v) / m.temperature, 1)

    sweeps = math.ceil(math.log(CONTRACTION, follower.discount))
    v = lax.fori_loop(0, sweeps, sweep, jnp.zeros(len(rewards)))
    return jnp.einsum("sa,san->sn", jax.nn.softmax(action_values(v) / m.policy_temperature, 1), transitions)


def possible_prefixes(m: model.Incentive) -> list[np.ndarray]:
    """For each observation, lists the pairs (possible prefix, next symbol) that some type can produce."""
    moves = np.array([sum(p.toarray() for p in f.transitions) > 0 for f in m.followers], np.float32)
    emits = np.array([f.emissions.T > 0 for f in m.followers])  # [type, symbol, state]
    reached = np.array([f.initial > 0 for f in m.followers])[:, None]  # [type, prefix, state]
    possible: list[np.ndarray] = []
    for t in range(m.observations):
        if t > 0:
            reached = reached @ moves > 0
        reached = (reached[:, :, None] & emits[:, None]).reshape(len(moves), -1, moves.shape[1])
        possible.append(np.flatnonzero(reached.any((0, 2))))
        reached = reached[:, possible[-1]]
    return possible


def likelihoods(m: model.Incentive, possible: list[np.ndarray], x: Array) -> Array:
    """Returns P(sequence | type), of shape [type, sequence], by the forward algorithm."""
    rows = []
    for follower in m.followers:
        moves, emits = chain(m, follower, x), follower.emissions.T
        predicted = jnp.array(follower.initial)[None]  # P(prefix, next state)
        for pairs in possible[:-1]:
            prefix, symbol = jnp.divmod(pairs, len(emits))
            predicted = (predicted[prefix] * jnp.array(emits)[symbol]) @ moves
        rows.append((predicted @ emits.T).ravel()[possible[-1]])
    return jnp.stack(rows)


def measures(m: model.Incentive, possible: list[np.ndarray], x: Array) -> tuple[Array, dict[str, Array]]:
    """Returns the leader's objective, and what else the tests compare."""
    likelihood = likelihoods(m, possible, x)
    joint = jnp.array([f.prior for f in m.followers])[:, None] * likelihood
    mixture = joint.sum(0)
    posterior = joint / jnp.where(mixture > 0, mixture, 1)
    entropies = -(posterior * jnp.log2(jnp.where(posterior > 0, posterior, 1))).sum(0)  # H(type | sequence)
    entropy = mixture @ entropies
    others = {
        "entropy": entropy,
        "entropy_by_type": likelihood @ entropies,
        "posterior_by_type": likelihood @ posterior.T,
    }
    return entropy + m.l1 * x.sum() + m.l2 * x @ x, others


def minimum(m: model.Incentive, objective: Callable[[np.ndarray], tuple[float, np.ndarray]]) -> np.ndarray:
    """Minimises over the allowed payments, from the best of a spread of candidates."""
    zero = np.zeros(len(m.paid))
    # The entropy is never negative, so no payment that costs more than the value at zero can be optimal.
    upper = np.minimum(m.upper, objective(zero)[0] / m.l1)
    candidates = upper * qmc.Sobol(len(zero), scramble=False).random(CANDIDATES) ** 2  # denser near zero
    start = min(candidates, key=lambda x: objective(x)[0])
    bounds, options = optimize.Bounds(zero, upper), {"ftol": 0, "gtol": STATIONARY / 100}
    best = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    if not np.abs(best.x - np.clip(best.x - best.jac, zero, upper)).max() <= STATIONARY:
        raise ArithmeticError(f"no optimum was found: {best}")
    return best.x


def reference(path: Path, points: list[list[float]]) -> dict[str, Any]:
    m = model.incentive(model.read(path), path.parent)
    possible = possible_prefixes(m)
    # The prefixes are an argument, since XLA would be slow to fold them as constants.
    compiled = jax.jit(jax.value_and_grad(lambda x, possible: measures(m, possible, x), has_aux=True))

    def evaluate(x: np.ndarray) -> dict[str, Any]:
        (value, others), gradient = compiled(x, possible)
        arrays = {"x": x, "value": value, "gradient": gradient, **others}
        return {"sequences": len(possible[-1])} | {key: array.tolist() for key, array in arrays.items()}

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        (value, _), gradient = compiled(x, possible)
        return float(value), np.array(gradient)

    best = evaluate(minimum(m, objective))
    return {
        "points": [evaluate(np.array(x)) for x in points],
        "optimum": {key: best[key] for key in ("x", "value", "entropy")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("examples", type=Path, help="the folder of built-in scenarios")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    references = {name: reference(args.examples / f"{name}.yaml", points) for name, points in POINTS.items()}
    args.output.write_text(json.dumps(references, indent=1, allow_nan=False) + "\n")


if __name__ == "__main__":
    main()
