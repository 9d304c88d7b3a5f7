"""Prints the reference values of TestBusEngineMatchesJAX, by differentiating Newton's method."""

import jax
import jax.numpy as jnp
from jax.scipy.special import logsumexp

jax.config.update("jax_enable_x64", True)
BINS = 90


def mean_log_policy(x: jax.Array) -> jax.Array:
    engine, running, p0, p1, discount, temperature = x
    mileage, eye = jnp.arange(BINS), jnp.eye(BINS)
    keep = sum(p * eye[jnp.minimum(mileage + k, BINS - 1)] for k, p in enumerate([p0, p1, 1 - p0 - p1]))
    moves = jnp.stack([keep, jnp.broadcast_to(keep[0], keep.shape)], axis=1)
    rewards = jnp.stack([-running * mileage / BINS, jnp.full(BINS, -engine)], axis=1)

    def newton(v: jax.Array, _: None) -> tuple[jax.Array, None]:
        logits = (rewards + discount * moves @ v) / temperature
        chain = jnp.einsum("sa,sat->st", jax.nn.softmax(logits), moves)
        # A constant in V changes no policy, and would cost digits. So V(0) stays 0, and the gain is unknown 0.
        matrix = (eye - discount * chain).at[:, 0].set(1)
        step = jnp.linalg.solve(matrix, temperature * logsumexp(logits, axis=1) - v)
        return v + step.at[0].set(0), None

    v, _ = jax.lax.scan(newton, jnp.zeros(BINS), length=20)
    return jax.nn.log_softmax((rewards + discount * moves @ v) / temperature).mean()


at = jnp.array([10, 0.25, 0.35, 0.6, 0.9999, 1.0])
gradient, product = jax.jvp(jax.grad(mean_log_policy), (at,), (jnp.ones(6),))
print([float(mean_log_policy(at))], gradient.tolist(), product.tolist(), sep="\n")
