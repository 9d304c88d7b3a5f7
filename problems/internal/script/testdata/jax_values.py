"""Writes jax.json, what JAX makes of each expression y(x): python jax_values.py > jax.json

Each case has y, the gradient of sum(sin(y)), and the product of its Hessian with cos(arange(12)).
"""
import json
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.scipy import special

jax.config.update("jax_enable_x64", True)

EXPRESSIONS = r"""
erf(m); ndtr(3 * m); log_ndtr(4 * m); gammaln(3 * abs(m)); digamma(1 + 9 * abs(m)); gammaln(v - 2.2); sinh(2 * m); cosh(2 * m)
arcsin(m); arccos(m); arctan(5 * m); arctan2(m, v); arctan2(v[0], -2.0)
cumprod(m); cumprod(m, 0); cumprod(m - m[1, 1] * eye(3, 4), axis=-1); sort(m); sort(m, 0); sort(m, axis=None)
argmax(m) * v; v[argmin(m, axis=1)]; argmax(m, 0) * v
interp(m, sort(v) / 2 + 0.01, v ** 2); interp(v[0], array([-1.0, 0.0, 2.0]), m[:, 0]); interp(array([-5, 0.1, 5]), arange(4.0) - 1, v)
segment_sum(m, array([2, 0, 2]), 3); segment_sum(v, array([1, -1, 7, 1]), 3); segment_sum(m, argmax(m, 1), num_segments=4)
grad(lambda a: sum(sin(a * v)))(v); grad(lambda a, b: sum(a @ exp(b)), 1)(m, v); grad(grad(grad(lambda a: tanh(a * v[0]))))(v[1])
grad(lambda a, b: sum(a * b ** 2), argnums=(1, 0))(v, m[0])[0]; grad(lambda a, p=1: sum(a ** p))(v, p=3); grad(sin)(1.0) * v
grad(lambda d: d["a"] * sum(d["b"] ** 2))({"a": v[0], "b": m})["b"]; grad(lambda a: a * grad(lambda b: a * b + b * b)(a))(v[0])
jacobian(lambda a: softmax(m @ a))(v); jacobian(lambda a: sin(outer(a, x)))(v); jacobian(lambda a: (a * a, sum(a)))(v)[0]
hessian(lambda a: logsumexp(m @ a))(v); hessian(lambda a: a ** 3 * v)(v); hessian(lambda d: d["a"] ** 2 * sum(exp(d["b"])))({"a": v[0], "b": v})["a"]["b"]
vmap(lambda r: r @ v)(m); vmap(lambda a, b: a * norm(b), in_axes=(None, 1))(v, m); vmap(cumsum, -1, 1)(m); vmap(lambda r: v)(m)
vmap(vmap(lambda a, b: a * exp(b), (None, 0)), (0, None))(v, m[0]); vmap(lambda d: d["a"] * d["b"], ({"a": 0, "b": None},))({"a": m, "b": v})
vmap(lambda r: r[argmax(r)])(m); vmap(lambda i: m[:, i])(argmax(m, 1)); vmap(lambda r, i: r[i])(m.T, argmin(m, 0)); vmap(lambda r: r[argmax(v)])(m)
vmap(sort)(m); vmap(lambda r: interp(r, sort(v) + 0.01, v ** 2))(m); vmap(lambda r: interp(v / 2, sort(r), v))(m); vmap(lambda r: max(r) * mean(r))(m)
vmap(grad(lambda r: logsumexp(r * v)))(m); grad(lambda a: sum(vmap(lambda r: tanh(r @ a))(m)))(v); vmap(hessian(lambda r: sum(log_ndtr(r * v))))(m)
jacobian(vmap(lambda r: softmax(r * v)))(m); vmap(grad(lambda r, i: r[i] ** 3))(m, argmax(m, 1)); vmap(lambda r: segment_sum(v, argmax(outer(r, v), 0), 4))(m)
vmap(lambda r: scan(lambda c, u: (tanh(c * v[0] + u), c * u), 0.5, r)[1])(m); vmap(lambda a: scan(lambda c, u: (sin(c * a + u), c), a, x, reverse=True)[0])(v)
vmap(grad(lambda r: scan(lambda c, u: (sin(c * u + r[0]), None), v[0], r)[0]))(m); hessian(lambda a: sum(scan(lambda c, u: (tanh(c * a + u), c), a, x)[1]))(v)
scan(lambda c, r: (c - 0.1 * grad(lambda a: logsumexp(a * r))(c), vmap(lambda u: sum(sin(u * c)))(r)), v, m)[1]
scan(lambda c, u: (jacobian(lambda a: sin(a * u) * a[0])(c) @ v + 0.5, c), v, x)[1]
vmap(lambda r: fixed_point(lambda z: 0.3 * sin(z * v) + r, zeros(4)))(m); jacobian(lambda a: fixed_point(lambda z: 0.3 * cos(z) * a[0] + a, zeros(4)))(v)
fixed_point(lambda z: z - 0.4 * grad(lambda a: sum(a * a) / 2 + logsumexp(a * v))(z), zeros(4)); fixed_point(lambda z: vmap(lambda a, r: 0.2 * sum(sin(a * r)))(z, m) + 1, zeros(3))
"""


def fixed_point(step: Callable[[jax.Array], jax.Array], start: jax.Array) -> jax.Array:
    return jax.lax.scan(lambda z, _: (step(z), None), start, length=200)[0]


names = {name: getattr(jnp, name) for name in dir(jnp)}
names |= {name: getattr(special, name) for name in ("erf", "ndtr", "gammaln", "digamma", "logsumexp")}
names |= {name: getattr(jax, name) for name in ("grad", "jacobian", "hessian", "vmap")}
names |= dict(scan=jax.lax.scan, fixed_point=fixed_point, softmax=jax.nn.softmax, norm=jnp.linalg.norm, segment_sum=jax.ops.segment_sum)
names |= dict(log_ndtr=lambda z: jnp.log(special.ndtr(z)))  # JAX's own is a short series in the tail

point = jnp.round(0.9 * jnp.sin(jnp.arange(1, 13) ** 2), 3)
cases = []
for source in EXPRESSIONS.strip().replace("\n", "; ").split("; "):

    def f(x: jax.Array) -> jax.Array:
        return eval(source, names | dict(x=x, m=x.reshape(3, 4), v=x[1::3] * 1.1))

    @jax.jit
    def results(x: jax.Array) -> tuple[jax.Array, ...]:
        return f(x), *jax.jvp(jax.grad(lambda x: jnp.sum(jnp.sin(f(x)))), (x,), (jnp.cos(jnp.arange(12.0)),))

    value, gradient, product = results(point)
    rounded = [[float(f"{v:.12g}") for v in a.ravel().tolist()] for a in (value, gradient, product)]
    cases.append(json.dumps({"source": source, "shape": value.shape, "results": rounded}))
print('{"x": %s, "cases": [\n%s\n]}' % (json.dumps(point.tolist()), ",\n".join(cases)))
