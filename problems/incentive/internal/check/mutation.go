package check

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/route"
)

// Mutate runs the six stages with a planted mistake: the derivatives of the route Analytic at one
// stage are multiplied by a factor. It measures whether the check finds mistakes and names them.
func Mutate(ctx context.Context, p Problem, x []float64, stage int, factor float64) ([]gradcheck.Stage, error) {
	c, err := newChecker(ctx, p, x, &gradcheck.Request{Seed: 1})
	if err != nil {
		return nil, err
	}
	t, err := c.newTracer()
	if err != nil {
		return nil, err
	}
	traces, err := t.traceAll()
	if err != nil {
		return nil, err
	}
	for _, tr := range traces {
		if tr.by == route.Analytic {
			floats.Scale(factor, tr.slopes[stage])
		}
	}
	return t.judge(traces)
}
