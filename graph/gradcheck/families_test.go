package gradcheck_test

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

// A formula returns a function's value, and adds its closed-form gradient to grad.
type formula func(grad, x []float64) float64

func (f formula) objective(grad, x []float64) (float64, error) {
	if grad == nil {
		grad = make([]float64, len(x))
	}
	clear(grad)
	return f(grad, x), nil
}

func (f formula) gradient(x []float64) []float64 {
	grad := make([]float64, len(x))
	f(grad, x)
	return grad
}

// A problem is a function at a point.
type problem struct {
	name     string
	f        formula
	x        []float64
	settings gradcheck.Settings
}

func (p problem) check(claimed []float64) *gradcheck.Report {
	return gradcheck.CheckVector(p.f.objective, claimed, nil, p.x, &p.settings)
}

func uniform(rng *rand.Rand, n int, low, high float64) []float64 {
	v := make([]float64, n)
	for i := range v {
		v[i] = low + (high-low)*rng.Float64()
	}
	return v
}

func logUniform(rng *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, rng.Float64())
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

// separable returns Σ wᵢ·g(xᵢ) for a g that returns its value and slope.
func separable(w []float64, g func(float64) (float64, float64)) formula {
	return func(grad, x []float64) (sum float64) {
		for i, v := range x {
			value, slope := g(v)
			sum += w[i] * value
			grad[i] += w[i] * slope
		}
		return sum
	}
}

func sum(a, b formula) formula {
	return func(grad, x []float64) float64 { return a(grad, x) + b(grad, x) }
}

// mapValue changes the value of f and leaves its gradient.
func mapValue(f formula, change func(float64) float64) formula {
	return func(grad, x []float64) float64 { return change(f(grad, x)) }
}

func rosenbrock(grad, x []float64) (sum float64) {
	for i := range len(x) - 1 {
		a, b := x[i+1]-x[i]*x[i], 1-x[i]
		sum += 100*a*a + b*b
		grad[i] += -400*a*x[i] - 2*b
		grad[i+1] += 200 * a
	}
	return sum
}

func softmaxEntropy(grad, x []float64) (h float64) {
	z := floats.LogSumExp(x)
	for _, v := range x {
		h -= math.Exp(v-z) * (v - z)
	}
	for i, v := range x {
		grad[i] -= math.Exp(v-z) * (v - z + h)
	}
	return h
}

func softMaximum(tau float64) formula {
	return func(grad, x []float64) float64 {
		scaled := floats.ScaleTo(make([]float64, len(x)), 1/tau, x)
		z := floats.LogSumExp(scaled)
		for i, v := range scaled {
			grad[i] += math.Exp(v - z)
		}
		return tau * z
	}
}

// ridges returns Σ g(⟨a, x⟩) over random vectors a.
func ridges(rng *rand.Rand, n int, g func(float64) (float64, float64)) formula {
	f := formula(func(_, _ []float64) float64 { return 0 })
	for range n + 2 {
		a := uniform(rng, n, -1, 1)
		f = sum(f, func(grad, x []float64) float64 {
			value, slope := g(floats.Dot(a, x))
			floats.AddScaled(grad, slope, a)
			return value
		})
	}
	return f
}

func square(v float64) (float64, float64)   { return v * v, 2 * v }
func sine(v float64) (float64, float64)     { return math.Sincos(v) }
func tanh(v float64) (float64, float64)     { return math.Tanh(v), 1 / math.Pow(math.Cosh(v), 2) }
func softplus(v float64) (float64, float64) { return math.Log1p(math.Exp(v)), 1 / (1 + math.Exp(-v)) }
func runge(v float64) (float64, float64) {
	r := 1 / (1 + 25*v*v)
	return r, -50 * v * r * r
}
func xLogX(v float64) (float64, float64)     { return v * math.Log(v), math.Log(v) + 1 }
func logarithm(v float64) (float64, float64) { return math.Log(v), 1 / v }
func root(v float64) (float64, float64)      { return math.Sqrt(v), 0.5 / math.Sqrt(v) }
func inverse(v float64) (float64, float64)   { return 1 / v, -1 / (v * v) }

// iterated solves z = 0.8·cos z + v to a tolerance, and gives the slope of the exact solution.
func iterated(tolerance float64) func(float64) (float64, float64) {
	return func(v float64) (float64, float64) {
		z, next := 0.0, 0.8+v
		for math.Abs(next-z) > tolerance*max(1, math.Abs(z)) {
			z, next = next, 0.8*math.Cos(next)+v
		}
		exact := next
		for range 6 {
			exact -= (exact - 0.8*math.Cos(exact) - v) / (1 + 0.8*math.Sin(exact))
		}
		return next, 1 / (1 + 0.8*math.Sin(exact))
	}
}

// plain returns a smooth, well-scaled problem in n ≥ 2 variables.
func plain(rng *rand.Rand, n int) problem {
	w, x := uniform(rng, n, 0.5, 2), uniform(rng, n, -1.5, 1.5)
	return pick(rng,
		problem{name: "Rosenbrock", f: rosenbrock, x: x},
		problem{name: "softmax entropy", f: softmaxEntropy, x: x},
		problem{name: "soft maximum", f: softMaximum(logUniform(rng, 0.2, 2)), x: x},
		problem{name: "least squares", f: ridges(rng, n, square), x: x},
		problem{name: "logistic loss", f: ridges(rng, n, softplus), x: x},
		problem{name: "tanh layer", f: ridges(rng, n, tanh), x: x},
		problem{name: "waves", f: ridges(rng, n, sine), x: x},
		problem{name: "Runge", f: separable(w, runge), x: x},
		problem{name: "x log x", f: separable(w, xLogX), x: uniform(rng, n, 0.01, 3)},
		problem{name: "fixed point", f: separable(w, iterated(1e-12)), x: x},
	)
}

// rescaled returns c·f(x/s), at the corresponding point.
func rescaled(p problem, c float64, s []float64) problem {
	f := p.f
	p.name += ", rescaled"
	p.x = floats.MulTo(make([]float64, len(s)), p.x, s)
	p.f = func(grad, x []float64) float64 {
		inner := make([]float64, len(x))
		value := f(inner, floats.DivTo(make([]float64, len(x)), x, s))
		floats.Div(inner, s)
		floats.AddScaled(grad, c, inner)
		return c * value
	}
	return p
}

// badlyScaled returns a plain problem in other units, two times in three.
func badlyScaled(rng *rand.Rand, n int) problem {
	p, s := plain(rng, n), slices.Repeat([]float64{logUniform(rng, 1e-8, 1e8)}, n)
	switch rng.IntN(3) {
	case 0:
		return p
	case 1:
		for i := range s {
			s[i] = logUniform(rng, 1e-6, 1e6)
		}
	}
	return rescaled(p, logUniform(rng, 1e-12, 1e12), s)
}

// awkward returns the smooth problems that trouble a difference.
func awkward(rng *rand.Rand, n int) []problem {
	w, p := uniform(rng, n, 0.5, 2), plain(rng, n)
	at := func(v float64) []float64 { return slices.Repeat([]float64{v}, n) }
	constant, omega, near := logUniform(rng, 1e2, 1e8), logUniform(rng, 1e2, 1e7), logUniform(rng, 1e-10, 1e-2)
	value, _ := p.f.objective(nil, p.x)
	noise := logUniform(rng, 1e-14, 1e-8) * math.Abs(value)
	pole := func(v float64) (float64, float64) { return inverse(v - 1) }
	ripple := func(v float64) (float64, float64) { return v*v + math.Sin(omega*v)/omega, 2*v + math.Cos(omega*v) }
	cancelling := func(v float64) (float64, float64) { return math.Exp(v) - 1 + math.Log(1+v), math.Exp(v) + 1/(1+v) }
	single := func(v float64) float64 { return float64(float32(v)) }
	singleInputs := func(grad, x []float64) float64 {
		rounded := make([]float64, n)
		for i, v := range x {
			rounded[i] = single(v)
		}
		return p.f(grad, rounded)
	}
	return []problem{
		{name: "large constant", f: mapValue(p.f, func(v float64) float64 { return v + constant }), x: p.x},
		{name: "cancelled constant", f: mapValue(p.f, func(v float64) float64 { return v + constant - constant }), x: p.x},
		{name: "value of zero", f: mapValue(p.f, func(v float64) float64 { return v - value }), x: p.x},
		{name: "float32", f: mapValue(p.f, single), x: p.x},
		{name: "float32 inputs", f: singleInputs, x: p.x},
		{name: "float32 term", f: sum(mapValue(p.f, single), separable(w, sine)), x: p.x},
		{name: "random noise", f: mapValue(p.f, func(v float64) float64 { return v + noise*rng.NormFloat64() }), x: p.x},
		{name: "loose solver", f: separable(w, iterated(logUniform(rng, 1e-11, 1e-6))), x: p.x},
		rescaled(problem{name: "oscillation", f: separable(w, sine), x: uniform(rng, n, -omega, omega)}, 1, at(1/omega)),
		{name: "ripple", f: separable(w, ripple), x: p.x},
		{name: "near a pole", f: separable(w, pole), x: uniform(rng, n, 1+near, 1+2*near)},
		{name: "near zero", f: separable(w, pick(rng, logarithm, root, xLogX, inverse)), x: uniform(rng, n, near, 2*near)},
		{name: "at zero", f: ridges(rng, n, pick(rng, softplus, sine, tanh, square)), x: at(0)},
		{name: "tiny x", f: separable(w, cancelling), x: at(logUniform(rng, 1e-30, 1e-6))},
		{name: "huge x", f: separable(w, pick(rng, sine, square, logarithm, root)), x: uniform(rng, n, 1e7, 1e8)},
		{name: "optimum", f: rosenbrock, x: at(1 + pick(rng, 0, near*near))},
		{name: "flat optimum", f: softmaxEntropy, x: at(rng.NormFloat64())},
		{name: "small temperature", f: softMaximum(logUniform(rng, 1e-4, 0.1)), x: p.x},
		{name: "at a bound", f: p.f, x: p.x, settings: pick(rng, gradcheck.Settings{Lower: p.x}, gradcheck.Settings{Upper: p.x})},
		{name: "among many kinks", f: separable(w, deviations(uniform(rng, int(logUniform(rng, 10, 1000)), -4, 2))), x: p.x},
		{name: "bisection", f: separable(w, bisected(logUniform(rng, 1e-13, 1e-6))), x: p.x},
		{name: "saturated", f: separable(w, pick(rng, tanh, softplus)), x: append(uniform(rng, n-1, -40, 40), 1)},
		{name: "near a kink", f: separable(w, absolute(1)), x: uniform(rng, n, 1e3*near, 2e3*near)},
	}
}

// absolute is |v|, with the given slope at zero.
func absolute(atZero float64) func(float64) (float64, float64) {
	return func(v float64) (float64, float64) {
		if v == 0 {
			return 0, atZero
		}
		return math.Abs(v), math.Copysign(1, v)
	}
}

// deviations is the total distance to the data.
func deviations(data []float64) func(float64) (float64, float64) {
	return func(v float64) (value, slope float64) {
		for _, d := range data {
			value, slope = value+math.Abs(v-d), slope+math.Copysign(1, v-d)
		}
		return value, slope
	}
}

// bisected solves z³ + z = v to a tolerance, and gives the slope of the exact solution.
func bisected(tolerance float64) func(float64) (float64, float64) {
	return func(v float64) (float64, float64) {
		low, high := -1e3, 1e3
		for high-low > tolerance*max(1, math.Abs(low)) {
			if z := (low + high) / 2; z*z*z+z < v {
				low = z
			} else {
				high = z
			}
		}
		return low, 1 / (3*low*low + 1)
	}
}

// orderStatistic is the kth smallest entry. Ties share the gradient equally.
func orderStatistic(k int) formula {
	return func(grad, x []float64) float64 {
		value := slices.Sorted(slices.Values(x))[k]
		ties := floats.Count(func(v float64) bool { return v == value }, x)
		for i, v := range x {
			if v == value {
				grad[i] += 1 / float64(ties)
			}
		}
		return value
	}
}

// kinked returns problems at a kink, where the gradient given is a valid generalised one.
func kinked(rng *rand.Rand, n int) []problem {
	smooth, w := ridges(rng, n, softplus), uniform(rng, n, 0.5, 2)
	sparse, zero := uniform(rng, n, -1, 1), make([]float64, n)
	sparse[rng.IntN(n)] = 0
	tied := slices.Repeat(uniform(rng, 1, -1, 1), n)
	slope := pick(rng, -1, 0, 1, rng.Float64())
	norm := func(_, x []float64) float64 { return floats.Norm(x, 2) }
	step := func(v float64) (float64, float64) { return math.Floor(v), 0 }
	slight := floats.ScaleTo(make([]float64, n), logUniform(rng, 1e-8, 1e-2), w)
	return []problem{
		{name: "lasso", f: sum(smooth, separable(w, absolute(slope))), x: sparse},
		{name: "slight kink", f: sum(smooth, separable(slight, absolute(slope))), x: sparse},
		{name: "hinges", f: ridges(rng, n, absolute(slope)), x: zero},
		{name: "norm", f: sum(smooth, norm), x: zero},
		{name: "tie", f: sum(smooth, orderStatistic(rng.IntN(n))), x: tied},
		{name: "jump", f: sum(smooth, separable(w, step)), x: sparse},
	}
}
