"""Writes linalg.json, NumPy's values and JAX's derivatives: python linalg_values.py > linalg.json

Each expression is reduced to one number by fixed weights, and differentiated in three variables.
"""
import json
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
import scipy.linalg

jax.config.update("jax_enable_x64", True)

PRELUDE = """
def m(*dims):
    size = 1
    for d in dims:
        size = size * d
    k = arange(size).reshape(*dims)
    return sin(k * k + 1) + x[0] * cos(3 * k * k) + sin(x[1] * sin(5 * k * k + 2)) * x[2]
def spd(*dims):
    a = m(*dims)
    return einsum("...ij,...kj->...ik", a, a) / dims[-1] + eye(dims[-1])
def root(a):
    w, v = eigh(a)
    return einsum("...ij,...j,...kj->...ik", v, sqrt(w), v)
"""

SQUARE = """
solve(m(N, N), m(N)); solve(m(2, N, N), m(N, 3)); inv(m(N, N)); det(m(2, N, N)); slogdet(m(2, N, N))[1]; slogdet(m(3, N, N))[0]
cholesky(spd(2, N, N)); eigh(spd(2, N, N))[0]; root(spd(N, N)); expm(m(2, N, N))
solve_triangular(m(N, N) + 5 * eye(N), m(N)); solve_triangular(m(N, N) + 5 * eye(N), m(N, 2), lower=True)
"""
OTHERS = """
solve(m(2, 2), m(2)); solve(m(1, 1), m(1)); det(m(1, 1)); det(m(4, 4)); inv(m(9, 4, 4)); solve(m(5, 5), m(2, 3, 5, 2)); solve(m(2, 1, 3, 3), m(4, 3, 1))
solve(m(210, 210), m(210, 100)); cholesky(spd(210, 210)); expm(8 * m(3, 3)); eigh(spd(3, 3))[1] ** 2
tril(m(3, 4)); tril(m(2, 4, 3), -1); triu(m(3, 4), 2); triu(m(3, 3), k=-1); kron(m(2, 3), m(3, 2)); kron(m(2), m(2, 3)); kron(m(2, 1, 2), m(3))
einsum("ij,jk", m(2, 3), m(3, 4)); einsum("ji", m(2, 3)); einsum("ii", m(3, 3)); einsum("iji->ji", m(3, 2, 3)); einsum("iii->i", m(2, 2, 2))
einsum("i,j->ij", m(2), m(3)); einsum("i,i", m(3), m(3)); einsum("sa,sat->st", m(3, 2), m(3, 2, 4)); einsum(",i->", x[0], m(3))
einsum("ab,cd,bc,d->a", m(2, 3), m(4, 5), m(3, 4), m(5)); einsum("...ij,...j", m(2, 1, 3, 4), m(5, 4)); einsum("ij,ij->j", m(1, 3), m(2, 3))
einsum("i...,i...->...", m(2, 3), m(2)); einsum("Ba, ac -> cB", m(2, 3), m(3, 4)); einsum("ij,ik,il->jkl", m(2, 3), m(2, 2), m(2, 4))
"""
POINT, DIRECTION = np.array([0.3, -0.7, 0.5]), np.array([1.0, 0.5, -2.0])


def evaluate(source: str, x: Any, numpy: Any, linalg: Any) -> Any:
    names = {name: getattr(numpy, name) for name in "arange sin cos sqrt eye einsum kron tril triu".split()}
    names |= {name: getattr(numpy.linalg, name) for name in "solve inv det slogdet cholesky eigh".split()}
    names |= dict(x=x, expm=linalg.expm, solve_triangular=linalg.solve_triangular)
    exec(PRELUDE, names)
    return eval(source, names)


def weighted(y: Any) -> Any:
    return (y.ravel() * np.cos(np.arange(y.size))).sum()


cases = []
lines = "".join(SQUARE.replace("N", n) for n in ("3", "6", "37")) + OTHERS
for source in filter(None, lines.replace("\n", "; ").split("; ")):
    value = np.asarray(evaluate(source, POINT, np, scipy.linalg))
    slope = jax.grad(lambda x: weighted(evaluate(source, x, jnp, jax.scipy.linalg)))
    gradient, product = jax.jit(lambda x: jax.jvp(slope, (x,), (DIRECTION,)))(POINT)
    cases.append(json.dumps(dict(source=source, shape=value.shape, want=[[weighted(value)], gradient.tolist(), product.tolist()])))
print('{"prelude": %s, "cases": [\n%s\n]}' % (json.dumps(PRELUDE), ",\n".join(cases)))
