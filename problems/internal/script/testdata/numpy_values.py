"""Writes numpy.json, what NumPy and SciPy make of each expression: python numpy_values.py > numpy.json"""
import json

import numpy as np
from scipy import special

EXPRESSIONS = r"""
v + m; 2 - v; 2 / v; v / 2; 3 * m; -m; +v; [1, 2, 3, 4] * v; v - (1, 2, 3, 4); [[1], [2]] + v
v ** 2; 2 ** v; -v ** 2; v ** -1; v ** 1e-1; 2 ** v ** 2; 2 * v[1] ** m[0, 1] / 3; (v + 1) ** -v[:1] ** 2; m.T ** 2; 2 ** -1; 2. ** v
m @ v; m @ m.T; 2 * m @ v / 3; m @ v ** 2; v @ v + 1; t @ v; m.T @ m @ v; 7 % 4 * v @ v
v[0]; v[-1]; v[1:]; v[:-1]; v[::2]; v[::-1]; v[3:0:-2]; v[-9:9]; v[9::-1]; v[3:1]; v[:]; v[1 if True else 2:]
m[1][2]; m[1, 2]; m[-1, -2]; m[:, 0]; m[1:, :]; m[::-1, 1::2]; m[:, None]; v[None]; v[:, None] - v[None, :]
t[..., 0]; t[0, ...]; t[1, ..., None, 2]; t[...]; t[:, 1, :2]; t[()]; m[len(v[:1]):, [1, 2][0]]
v[[0, 0, -1]]; v[[[0, 1], [2, 3]]]; m[[0, 2], [1, 3]]; m[:, [3, 1]]; m[[[0], [2]], [1, 3]]; m[arange(3), 1]; v[range(2)]
t[[0, 1], :, [1, 2]]; t[:, [0, 1], [1, 2]]; t[0, :, [1, 2]]; t[:, 0, [1, 2]]; t[[1], None, [2]]; t[:, [0, 1], ..., 0]; t[1, :, 2]
v[arange(4) > 1]; v[[True, False, False, True]]; m[eye(3, 4) == 1]; m[:, ~(arange(4) % 2 == 0)]; v[(arange(4) > 0) & (arange(4) < 3)]
v[(eye(4) > 0)[1]]; v[(eye(4) > 0).T[2]]; v[(arange(4) + 1) % 4]; v[arange(4) // 2]
[a * b for a, b in zip(v, m[0])]; [r[0] for r in m]; m.shape; [len(m), m.size, m.ndim]; t.T; shape([[1, 2]])
array([v[0], 1, 2.5]); array([[v[0], 0], [1, v[1]]]); array([v, 2 * v]); stack([v, m[0]]); stack([v, m[0]], axis=-1); stack([v[0], 2]); stack(m, 1)
reshape(m, (2, 6)); reshape(m, [-1]); reshape(m, 12); m.reshape(2, -1); m.reshape((6, 2)); reshape(v[:1], ()); ravel(m); m.flatten()
transpose(m); transpose(t, (1, 2, 0)); t.transpose(0, 2, 1); transpose(t, axes=(2, 0, 1)); transpose(v); transpose([[1, 2]])
sum(m); sum(m, 0); sum(m, axis=-1); sum(t, axis=(0, 2)); sum(t, (0, -1), keepdims=True); sum(m, keepdims=True); sum(m, axis=None); sum(m, axis=())
sum([v[0], v[1], 1]); sum([v, v]); sum([v, v], axis=0); sum([1, 2]); sum([]); sum(2.5); m.sum(axis=1); sum(v[:0]); sum(range(5))
mean(m); mean(m, 1); mean(t, axis=(1, 2), keepdims=True); mean([1, 2]); prod(m); prod(m, axis=0); prod([2, 3]); var(m, axis=1); std(v)
max(m); max(m, axis=0); min(m, axis=-1, keepdims=True); max([v[0], v[1]]); max([[1, 5], [2, 3]]); min([3, 1]); amax(m, 1); m.min()
dot(v, v); dot(m, v); dot(m, m.T); dot(2, v); dot([1, 2, 3], m); dot(t, m.T); dot(m, t.transpose(0, 2, 1)); dot(m[:, 0], t); m.dot(v)
matmul(m, v); matmul(t, m.T); matmul([[1, 2], [3, 4]], v[:2]); outer(v, m[0]); diag(v); diag(m); trace(m)
norm(v); norm(m); norm(m, axis=1); norm(m, axis=0, keepdims=True); norm(v - 1, 1); norm(v, ord=inf); norm(v, 3); norm(m, 2, 1); norm(m, "fro"); norm([3, 4])
exp(v); log(v); log2(v); log10(v); log1p(v); sqrt(v); square(v); sin(v); cos(v); tan(v); tanh(v); sigmoid(v); softplus(v); sign(v - 1)
abs(v - 1); abs(-2); abs([-1, 2]); sqrt(2); exp([0, 1]); pow(v, 3); pow(2, v); pow(v, m); pow(2, 10); power(-v, 2); pi + e
maximum(v, 1); minimum(m, v); maximum([1, 2], 1.5); clip(v, 0.7, 1.2); clip(v, None, 1); logaddexp(v, m); xlogy([0, 1, 2, 0], v - v[0] * eye(4)[0])
greater(v, 1); less(m, v); equal(v, v[0]); greater_equal(v, v[1]); less_equal(v, v[1]); not_equal(v, v[0]); where(greater(v, 1), m, -1); where(True, v, 0)
logsumexp(m); logsumexp(m, 1); logsumexp(t, axis=(0, 1), keepdims=True); logsumexp([1, 2]); logsumexp([v[0], -inf])
softmax(v); softmax(m); softmax(m, axis=0); softmax(m, -1); softmax(t, axis=(2, 0)); log_softmax(m); log_softmax(m, 1); log_softmax(t, (0, 1))
concatenate([v, [1]]); concatenate((m, m), axis=1); concatenate([m, v], axis=None); cumsum(v); cumsum(m); cumsum(m, 0); cumsum(t, axis=-1)
roll(v, 1); roll(m, -5); roll(m, 1, axis=0); diff(v); diff(m, 2); diff(m, axis=0); expand_dims(v, -1); broadcast_to(v, (2, 4))
zeros(2); ones((2, 3)); zeros(m.shape); ones_like(v); full((2,), v[0]); eye(2); eye(2, 3); arange(3); arange(1, 2, 0.25); arange(3, 0, -1); linspace(0, 1, 5)
floor([1.5, -1.5]); ceil(0.2); round([0.5, 1.5]); -arange(4) % 3
"""

x = np.round(1 + 0.9 * np.sin(np.arange(1, 25)), 3)
names = {name: getattr(np, name) for name in dir(np) if name not in ("True_", "False_")}
names |= {name: getattr(special, name) for name in ("xlogy", "logsumexp", "softmax", "log_softmax")}
names |= dict(norm=np.linalg.norm, sigmoid=special.expit, softplus=lambda z: np.logaddexp(0, z), pow=np.power)
names |= dict(t=x.reshape(2, 3, 4), m=x[:12].reshape(3, 4), v=x[20:])

cases = []
for source in EXPRESSIONS.strip().replace("\n", "; ").split("; "):
    value = np.asarray(eval(source, names), float)
    cases.append(json.dumps({"source": source, "shape": value.shape, "data": value.ravel().tolist()}))
print('{"x": %s, "cases": [\n%s\n]}' % (json.dumps(x.tolist()), ",\n".join(cases)))
