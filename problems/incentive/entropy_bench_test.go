package incentive_test

import (
	"math"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/incentive"
)

// BenchmarkExactEntropy times one value and gradient of fire-rescue, summed over all sequences. The
// built-in entropy states its derivative by hand, whereas a user's own is differentiated as it is written.
func BenchmarkExactEntropy(b *testing.B) {
	usersEntropy := incentive.ObjectiveFunc(func(o incentive.Outcome) *graph.Expr {
		posterior := ops.Div(o.Joint, ops.Sum(o.Joint, 0))
		return ops.Scale(ops.Sum(ops.XLogY(o.Joint, posterior)), -1/math.Ln2)
	})
	for _, c := range []struct {
		name      string
		objective incentive.Objective
		route     incentive.Route
	}{
		{"autodiff-built-in", incentive.Entropy, incentive.Autodiff},
		{"autodiff-users-own", usersEntropy, incentive.Autodiff},
		{"adjoint", incentive.Entropy, incentive.Adjoint},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := load(b, "fire-rescue", "samples=0")
			p.Objective = c.objective
			f, err := p.Func(c.route, 1)
			if err != nil {
				b.Fatal(err)
			}
			x, gradient := []float64{1}, make([]float64, 1)
			call := func() {
				if _, err := f(gradient, x); err != nil {
					b.Fatal(err)
				}
			}
			call() // The first call compiles and allocates, and is not timed.
			for b.Loop() {
				call()
			}
		})
	}
}
