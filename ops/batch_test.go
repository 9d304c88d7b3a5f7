package ops_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// compareWithCopies checks Vmap of f, and its derivatives up to an order, against one copy of f for each item.
func compareWithCopies(t failer, f func(item *graph.Expr) *graph.Expr, x *graph.Expr, at []float64, order int) {
	t.Helper()
	var copies []*graph.Expr
	for k := range x.Shape()[0] {
		copies = append(copies, f(ops.Index(x, 0, k)))
	}
	mapped := ops.Vmap(func(items []*graph.Expr) []*graph.Expr { return []*graph.Expr{f(items[0])} }, x)[0]
	got, want := []*graph.Expr{mapped}, []*graph.Expr{ops.Stack(0, copies...)}
	for k := range order {
		got = append(got, graph.Grad(ops.Sum(ops.Sin(got[k])), x)[0])
		want = append(want, graph.Grad(ops.Sum(ops.Sin(want[k])), x)[0])
	}
	values := run(t, x, at, got...)
	for k, w := range run(t, x, at, want...) {
		near(t, []string{"the value", "the gradient", "the second derivative"}[k], values[k], w, 1e-8)
	}
}

func TestVmapOfRandomCompositions(t *testing.T) {
	for seed := range seeds(30) {
		c, item, y := compose(seed, true)
		if item.Size() > 6 {
			continue
		}
		order := 2
		if seed%2 == 1 { // the ops of backward passes are batched too
			y, order = graph.Grad(ops.Sum(ops.Sin(y)), item)[0], 1
		}
		x := graph.Var("x", append([]int{2}, item.Shape()...)...)
		shared := ops.Mean(x, 0)
		f := func(one *graph.Expr) *graph.Expr {
			return graph.Substitute([]*graph.Expr{y}, []*graph.Expr{item}, []*graph.Expr{ops.Mul(one, ops.Cos(shared))})[0]
		}
		compareWithCopies(seedFailer{t, seed}, f, x, normals(c.rng, x.Size()), order)
	}
}

// cube is a user's op, which counts the runs of its kernel.
type cube struct{ runs *int }

func (cube) String() string                                { return "Cube" }
func (cube) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (c cube) Kernel([]graph.Shape) graph.Kernel {
	return func(dst []float64, args [][]float64) error {
		*c.runs++
		for i, v := range args[0] {
			dst[i] = v * v * v
		}
		return nil
	}
}

func (cube) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{ops.Mul(g, ops.Scale(ops.Square(args[0]), 3))}
}

type batchedCube struct{ cube }

func (batchedCube) TakesBatches() {}

func TestVmapOfAUsersOp(t *testing.T) {
	var runs int
	x, at := graph.Var("x", 3, 2), normals(seeded(1), 6)
	for op, want := range map[graph.Op]int{cube{&runs}: 3, batchedCube{cube{&runs}}: 1} {
		f := func(item *graph.Expr) *graph.Expr { return graph.Apply(op, item) }
		compareWithCopies(t, f, x, at, 2)
		runs = 0
		run(t, x, at, ops.Vmap(func(items []*graph.Expr) []*graph.Expr { return []*graph.Expr{f(items[0])} }, x)...)
		if runs != want {
			t.Errorf("the kernel of %T ran %d times, want %d", op, runs, want)
		}
	}
}

func TestVmapKeepsAPositionWithinItsItem(t *testing.T) {
	x := graph.Var("x", 2, 3)
	y := ops.Vmap(func(items []*graph.Expr) []*graph.Expr {
		return []*graph.Expr{ops.Take(items[0], 0, items[1])}
	}, x, graph.Const([]float64{3, 0}))
	program, err := graph.Compile([]*graph.Expr{x}, y)
	if err == nil {
		_, err = program.Run(make([]float64, 6))
	}
	if err == nil || !strings.Contains(err.Error(), "position 3 is not a whole number from 0 to 2") {
		t.Errorf("got %v", err)
	}
}

// A parameter's gradient is summed over a scan's steps term by term. Here 2⁵⁰ paths lead through its 50 terms.
func TestSharedTermsAreSummedOnce(t *testing.T) {
	const doublings, size, steps = 50, 300, 64
	w := graph.Var("w", size)
	_, ys := ops.Scan(func(carry, x *graph.Expr) (next, y *graph.Expr) {
		term := ops.Add(x, w)
		for range doublings {
			term = ops.Add(term, term)
		}
		return carry, ops.Scale(term, 1.0/(1<<doublings))
	}, graph.Const(make([]float64, size)), graph.Const(make([]float64, steps*size), steps, size))
	got := run(t, w, make([]float64, size), graph.Grad(ops.Sum(ys), w)...)[0]
	near(t, "the gradient", got, slices.Repeat([]float64{steps}, size), 0)
}
