package ops_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// composer grows a random graph. Every step is smooth near ordinary values and keeps them moderate.
type composer struct {
	rng    *rand.Rand
	pool   []*graph.Expr
	smooth bool // leave out ops with kinks
}

func (c *composer) constant(shape ...int) *graph.Expr {
	return ops.Reshape(graph.Const(normals(c.rng, graph.Shape(shape).Size())), shape...)
}

// partner returns an expression that broadcasts with x.
func (c *composer) partner(x *graph.Expr) *graph.Expr {
	for range 4 {
		if other := c.pool[c.rng.IntN(len(c.pool))]; ops.Add(x, other).Size() <= 4*x.Size() && ops.Add(x, other).Err() == nil {
			return other
		}
	}
	shape := x.Shape()[c.rng.IntN(len(x.Shape())):]
	shape[c.rng.IntN(len(shape))] = 1
	return c.constant(shape...)
}

func (c *composer) positions(count, length int) []int {
	at := make([]int, count)
	for i := range at {
		at[i] = c.rng.IntN(length)
	}
	return at
}

// sample returns a vector of elements of x.
func (c *composer) sample(x *graph.Expr, count int) *graph.Expr {
	return ops.Gather(ops.Reshape(x, -1), 0, c.positions(count, x.Size()))
}

// model solves a model that is made of 27 numbers. The models share one step, as they are slow to compile.
func (c *composer) model(v *graph.Expr) *graph.Expr {
	m := twoTypes(v)
	switch c.rng.IntN(4) {
	case 0:
		return ops.MDP{
			Transitions: ops.Transpose(m.Transitions, 1, 0, 2), Rewards: m.Emissions, Terminal: c.positions(c.rng.IntN(2), 3),
			Discount: ops.Sigmoid(ops.Index(v, 0, 24)), Temperature: ops.Softplus(ops.Index(v, 0, 25)),
		}.SoftBellman()
	case 1:
		return ops.Stationary(ops.Index(m.Transitions, 0, 0))
	case 2:
		return ops.OperatorProduct(m, graph.Const([]float64{0, -1, 1, 1, 0, -1}, 2, 3))
	}
	return ops.ExactOperatorProduct(m, 2)
}

func (c *composer) grow() *graph.Expr {
	x := c.pool[len(c.pool)-1-c.rng.IntN(min(3, len(c.pool)))]
	if len(x.Shape()) == 0 {
		x = ops.Add(x, c.pool[0])
	}
	shape := x.Shape()
	axis := c.rng.IntN(len(shape))
	n := shape[axis]
	positive := ops.Add(ops.Square(x), graph.Scalar(1))
	squashed := ops.Tanh(x)
	column := ops.Reshape(x, -1, 1)
	steps := []func() *graph.Expr{
		func() *graph.Expr { return ops.Add(x, c.partner(x)) },
		func() *graph.Expr { return ops.Sub(c.partner(x), x) },
		func() *graph.Expr { return ops.Mul(squashed, c.partner(x)) },
		func() *graph.Expr { return ops.Div(c.partner(x), positive) },
		func() *graph.Expr { return ops.Pow(ops.Sigmoid(x), ops.Sigmoid(c.partner(x))) },
		func() *graph.Expr { return ops.XLogY(ops.Sigmoid(c.partner(x)), positive) },
		func() *graph.Expr { return ops.Sin(ops.Neg(x)) },
		func() *graph.Expr { return ops.Exp(ops.Cos(x)) },
		func() *graph.Expr { return ops.Expm1(squashed) },
		func() *graph.Expr { return ops.Log2(ops.Sqrt(positive)) },
		func() *graph.Expr { return ops.Log1p(ops.Softplus(x)) },
		func() *graph.Expr {
			return ops.Where(ops.Greater(c.constant(shape...), graph.Scalar(0)), x, c.partner(x))
		},
		func() *graph.Expr { return ops.Sin(ops.Scale(ops.Sum(x, axis), 1/float64(n))) },
		func() *graph.Expr { return ops.Sub(x, ops.Mean(x)) },
		func() *graph.Expr { return ops.Prod(ops.Cos(ops.Scale(squashed, 0.2)), axis) },
		func() *graph.Expr { return ops.Log(ops.Norm(positive, axis)) },
		func() *graph.Expr { return ops.LogSumExp(x, axis) },
		func() *graph.Expr { return ops.Softmax(x, axis) },
		func() *graph.Expr { return ops.LogSoftmax(x, axis-len(shape)) },
		func() *graph.Expr { return ops.Transpose(x, c.rng.Perm(len(shape))...) },
		func() *graph.Expr { return ops.Reshape(x, shape[len(shape)-1], -1) },
		func() *graph.Expr { return ops.Broadcast(x, append([]int{2}, shape...)...) },
		func() *graph.Expr { return ops.Slice(x, axis, n/3, n) },
		func() *graph.Expr { return ops.Index(x, axis, c.rng.IntN(n)) },
		func() *graph.Expr { return ops.Gather(x, axis, c.positions(n+c.rng.IntN(2), n)) },
		func() *graph.Expr { return ops.ScatterAdd(x, axis, c.positions(n, n+1), n+1) },
		func() *graph.Expr { return ops.Take(x, axis, graph.Const([]float64{float64(n - 1), 0, 0})) },
		func() *graph.Expr { return ops.Concat(axis, x, squashed) },
		func() *graph.Expr { return ops.Stack(axis+c.rng.IntN(2), squashed, x) },
		func() *graph.Expr {
			last := shape[len(shape)-1]
			return ops.MatMul(x, ops.Scale(c.constant(last, 3), 1/float64(last)))
		},
		func() *graph.Expr {
			return ops.Scale(ops.MatMul(ops.Transpose(column), ops.Sin(column)), 1/float64(x.Size()))
		},
		func() *graph.Expr {
			return ops.SparseMul(randomTransitions(c.rng, x.Size(), 1), ops.Concat(1, column, column))
		},
		func() *graph.Expr {
			return ops.SoftBellman(randomTransitions(c.rng, n, x.Size()/n), ops.Reshape(x, n, -1), 0.5, 1)
		},
		func() *graph.Expr {
			return ops.FixedPoint(func(z *graph.Expr) *graph.Expr { return ops.Add(x, ops.Scale(ops.Sin(z), 0.3)) }, x, nil)
		},
		func() *graph.Expr {
			weight := ops.Mean(squashed)
			last, ys := ops.Scan(func(carry, row *graph.Expr) (next, y *graph.Expr) {
				return ops.Add(ops.Mul(weight, ops.Sin(carry)), row), ops.Mul(ops.Cos(carry), row)
			}, ops.Mean(x, 0), x)
			return ops.Add(last, ys)
		},
		func() *graph.Expr { return c.model(c.sample(squashed, 27)) },
		func() *graph.Expr { return ops.Add(ops.Erf(x), ops.Mul(ops.Ndtr(x), ops.LogNdtr(squashed))) },
		func() *graph.Expr { return ops.Digamma(ops.Add(ops.Gammaln(positive), graph.Scalar(2))) },
		func() *graph.Expr { return ops.Div(ops.Sinh(squashed), ops.Cosh(ops.Arctan(x))) },
		func() *graph.Expr { return ops.Arcsin(ops.Scale(ops.Arccos(ops.Scale(squashed, 0.5)), 0.3)) },
		func() *graph.Expr { return ops.Arctan2(c.partner(x), positive) },
		func() *graph.Expr { return ops.Cumprod(ops.Cos(ops.Scale(squashed, 0.2)), axis) },
		func() *graph.Expr {
			return ops.Root(func(z *graph.Expr) *graph.Expr { return ops.Sub(ops.Sinh(z), squashed) }, squashed, nil)
		},
		// These have kinks.
		func() *graph.Expr { return ops.Abs(x) },
		func() *graph.Expr { return ops.Maximum(x, c.partner(x)) },
		func() *graph.Expr { return ops.Minimum(c.partner(x), x) },
		func() *graph.Expr { return ops.Max(x, axis) },
		func() *graph.Expr { return ops.Min(x, axis) },
	}
	if c.smooth {
		steps = steps[:len(steps)-5]
	}
	return steps[c.rng.IntN(len(steps))]()
}

func compose(seed uint64, smooth bool) (c *composer, x, y *graph.Expr) {
	shapes := []graph.Shape{{3}, {2, 3}, {1, 4}, {2, 1, 3}, {40, 2}, {3, 37}, {2, 33, 2}, {300}, {530, 3}, {34, 35}}
	c = &composer{rng: seeded(seed), smooth: smooth}
	x = graph.Var("x", shapes[c.rng.IntN(len(shapes))]...)
	c.pool = []*graph.Expr{x}
	for len(c.pool) < 7 {
		if next := c.grow(); next.Size() < 10_000 {
			c.pool = append(c.pool, next)
		}
	}
	return c, x, c.pool[len(c.pool)-1]
}

var allSeeds = flag.Bool("all-seeds", false, "try three times as many random programs")

func seeds(n uint64) uint64 {
	switch {
	case testing.Short():
		return n / 10
	case *allSeeds:
		return n
	}
	return n / 3
}

type seedFailer struct {
	*testing.T
	seed uint64
}

func (s seedFailer) Fatalf(format string, args ...any) {
	s.Helper()
	s.T.Fatalf("seed %d: "+format, append([]any{s.seed}, args...)...)
}

func TestRandomCompositionsMatchFiniteDifferences(t *testing.T) {
	for seed := range seeds(400) {
		c, x, y := compose(seed, true)
		checkDerivatives(seedFailer{t, seed}, c.rng, y, x, normals(c.rng, x.Size()), 2)
	}
}

// stepwise evaluates one op at a time through its own kernel, with no planner.
func stepwise(t failer, e *graph.Expr, known map[*graph.Expr][]float64) []float64 {
	if v, ok := known[e]; ok {
		return v
	}
	var err error
	if e.Op() == nil {
		known[e], err = e.Value()
	} else {
		var args [][]float64
		var shapes []graph.Shape
		for _, a := range e.Args() {
			args, shapes = append(args, stepwise(t, a, known)), append(shapes, a.Shape())
		}
		known[e] = make([]float64, e.Size())
		err = e.Op().Kernel(shapes)(known[e], args)
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	return known[e]
}

func TestFusedProgramsMatchOneOpAtATime(t *testing.T) {
	for seed := range seeds(1500) {
		t := seedFailer{t, seed}
		c, x, y := compose(seed, seed%3 != 0)
		at := normals(c.rng, x.Size())
		outputs := slices.Clone(c.pool[c.rng.IntN(len(c.pool)):])
		if c.smooth { // at a kink, rounding may choose either side
			outputs = append(outputs, graph.Grad(ops.Sum(ops.Sin(y)), x)...)
		}
		known := map[*graph.Expr][]float64{x: at}
		for i, got := range run(t, x, at, outputs...) {
			near(t, outputs[i].String(), got, stepwise(t, outputs[i], known), 1e-9)
		}
	}
}
