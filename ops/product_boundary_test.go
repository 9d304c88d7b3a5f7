package ops_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func slopeAt(t *testing.T, y, x *graph.Expr, at ...float64) []float64 {
	t.Helper()
	return run(t, x, at, graph.Grad(ops.Sum(y), x)...)[0]
}

// coinLogLikelihood scores tosses of a coin that shows 1 with probability x.
func coinLogLikelihood(x *graph.Expr, tosses ...float64) *graph.Expr {
	emissions := ops.Reshape(ops.Concat(0, ops.Sub(graph.Scalar(1), x), x), 1, 2)
	model := ops.HMM{Transitions: graph.Const([]float64{1}, 1, 1), Emissions: emissions, Initial: graph.Const([]float64{1}, 1)}
	return ops.OperatorProduct(model, graph.Const(tosses, 1, len(tosses)))
}

func TestSlopeThroughAnImpossibleSequence(t *testing.T) {
	x, c := graph.Var("x", 1), graph.Scalar
	once, twice := coinLogLikelihood(x, 1), coinLogLikelihood(x, 1, 1) // log x and log x²
	mixed := func(other float64) *graph.Expr {
		return ops.LogSumExp(ops.Concat(0, once, graph.Const([]float64{other}, 1)))
	}
	for name, test := range map[string]struct {
		y    *graph.Expr
		want float64
	}{
		"−x":                   {ops.Neg(ops.Exp(once)), -1},
		"x·(2 + x)":            {ops.Mul(ops.Exp(once), ops.Add(x, c(2))), 2},
		"x·(1 − x)":            {ops.Exp(ops.Add(once, coinLogLikelihood(x, 0))), 1},
		"x/(1 + x)":            {ops.Sigmoid(once), 1},
		"log(x + 1e-200)":      {ops.Log(ops.Add(ops.Exp(once), c(1e-200))), 1e200},
		"log(x + e⁻³⁰⁰)":       {mixed(-300), math.Exp(300)},
		"log(x + e⁶⁰⁰)":        {mixed(600), math.Exp(-600)},
		"x² as one likelihood": {ops.Exp(twice), 0},
		"x² as a power":        {ops.Exp(ops.Scale(once, 2)), 0},
		"x^1.5":                {ops.Exp(ops.Scale(once, 1.5)), 0},
		"a floor":              {ops.Maximum(once, c(-100)), 0},
		"a held weight":        {ops.Mul(ops.Exp(once), ops.StopGradient(ops.Where(ops.Exp(once), once, c(3)))), 3},
	} {
		if got := slopeAt(t, test.y, x, 0)[0]; !(math.Abs(got-test.want) <= 1e-12*math.Abs(test.want)) {
			t.Errorf("%s: slope %v, want %v", name, got, test.want)
		}
	}
	looped, _ := ops.Scan(func(total, p *graph.Expr) (_, _ *graph.Expr) {
		return ops.Add(total, coinLogLikelihood(p, 1)), nil
	}, graph.Zeros(1), ops.Reshape(x, 1, 1))
	for name, y := range map[string]*graph.Expr{
		"x, with the Exp outside a loop": ops.Exp(looped),
		"log x":                          once,
		"√x":                             ops.Exp(ops.Scale(once, 0.5)),
		"√x²":                            ops.Exp(ops.Scale(twice, 0.5)),
		"x·log x":                        ops.XLogY(ops.Exp(once), ops.Exp(once)),
		"log(x + e⁻⁵⁰⁰⁰)":                mixed(-5000),
	} {
		if got := slopeAt(t, y, x, 0)[0]; !math.IsNaN(got - got) {
			t.Errorf("%s: slope %v, want one that is not finite", name, got)
		}
	}
}

// likelihoodByPrimitives multiplies out one type's likelihood, which needs no logarithm.
func likelihoodByPrimitives(m ops.HMM, i int, sequence []int) *graph.Expr {
	belief := ops.Index(m.Initial, 0, i)
	for at, symbol := range sequence {
		if at > 0 {
			belief = ops.MatMul(belief, ops.Index(m.Transitions, 0, i))
		}
		belief = ops.Mul(belief, ops.Index(ops.Index(m.Emissions, 0, i), 1, symbol))
	}
	return ops.Sum(belief)
}

func TestZeroProbabilitiesMatchTheProductWrittenOut(t *testing.T) {
	x := graph.Var("x", 20)
	m := ops.HMM{
		Transitions: ops.Reshape(ops.Slice(x, 0, 0, 8), 2, 2, 2),
		Emissions:   ops.Reshape(ops.Slice(x, 0, 8, 16), 2, 2, 2),
		Initial:     ops.Reshape(ops.Slice(x, 0, 16, 20), 2, 2),
	}
	count, sequence, err := ops.PossibleSequences(m, 3)
	if err != nil {
		t.Fatal(err)
	}
	var symbols []float64
	var columns []*graph.Expr
	for k := range count + 1 { // the last is the empty sequence
		padded := []float64{-1, -1, -1}
		for at, symbol := range sequence(k) {
			padded[at] = float64(symbol)
		}
		symbols = append(symbols, padded...)
		columns = append(columns, ops.Stack(0, likelihoodByPrimitives(m, 0, sequence(k)), likelihoodByPrimitives(m, 1, sequence(k))))
	}
	p, logP := ops.Stack(1, columns...), ops.OperatorProduct(m, graph.Const(symbols, count+1, 3))
	weights := graph.Const(normals(seeded(1), 2*count), 2, count)
	weighted := func(p *graph.Expr) *graph.Expr { return ops.Mul(weights, ops.Slice(p, 1, 0, count)) }
	last := func(p *graph.Expr) *graph.Expr { return ops.Index(p, 1, count) }
	background := graph.Const(slices.Repeat([]float64{0.01}, count+1), 1, count+1)
	var outputs []*graph.Expr
	for _, y := range []*graph.Expr{ // in pairs, of which the second is the reference
		weighted(ops.Exp(logP)), weighted(p),
		weighted(ops.ExactOperatorProduct(m, 3)), weighted(p),
		ops.Exp(last(logP)), last(p),
		ops.Exp(ops.Sum(logP, 0)), ops.Prod(p, 0),
		ops.Exp(ops.LogSumExp(logP, 0)), p,
		ops.LogSumExp(ops.Concat(0, logP, ops.Log(background)), 0), ops.Log(ops.Sum(ops.Concat(0, p, background), 0)),
	} {
		outputs = append(outputs, graph.Grad(ops.Sum(y), x)...)
	}
	program, err := graph.Compile([]*graph.Expr{x}, outputs)
	if err != nil {
		t.Fatal(err)
	}
	for seed := range uint64(200) {
		at := normals(seeded(seed), 20)
		for k, v := range at {
			at[k] = max(0, v+0.3)
		}
		grads, err := program.Run(at)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for k := 0; k < len(grads); k += 2 {
			near(t, fmt.Sprintf("seed %d: gradient %d", seed, k/2), grads[k], grads[k+1], 1e-11)
		}
	}
}

// The forbidden move back would explain the sequence 9ⁿ times better, so its slope overflows.
func TestLeftToRightModelAtAnyLength(t *testing.T) {
	x, allowed := graph.Var("x", 2, 2), graph.Const([]float64{1, 1, 0, 1}, 2, 2)
	weights, stay := ops.Mul(ops.Exp(x), allowed), ops.Index(ops.Softmax(x, 1), 0, 0)
	for name, transitions := range map[string]*graph.Expr{
		"masked softmax": ops.Softmax(ops.Where(allowed, x, graph.Scalar(math.Inf(-1))), 1),
		"added mask":     ops.Exp(ops.LogSoftmax(ops.Add(x, ops.Log(allowed)), 1)),
		"finite mask":    ops.Softmax(ops.Add(x, graph.Const([]float64{0, 0, -1e9, 0}, 2, 2)), 1),
		"normalised":     ops.Div(weights, ops.Reshape(ops.Sum(weights, 1), 2, 1)),
		"stacked":        ops.Stack(0, stay, graph.Const([]float64{0, 1}, 2)),
	} {
		for _, n := range []int{100, 1000, 50000} {
			model := ops.HMM{
				Transitions: transitions,
				Emissions:   graph.Const([]float64{0.9, 0.1, 0.1, 0.9}, 2, 2), Initial: graph.Const([]float64{1, 0}, 2),
			}
			sequence := append(slices.Repeat([]float64{1}, n), make([]float64, n)...)
			got := slopeAt(t, ops.OperatorProduct(model, graph.Const(sequence, 1, 2*n)), x, 0, 0, 0, 0)
			// The model stays k times with probability ∝ 18⁻ᵏ, so (stays − moves)/2 has the mean (1/17 − 1)/2.
			near(t, fmt.Sprint(name, " ", n), got, []float64{-8.0 / 17, 8.0 / 17, 0, 0}, 1e-10)
		}
	}
}
