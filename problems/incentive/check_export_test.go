package incentive

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

// checkPlanted is Check with a fault planted in the trace of the route Analytic.
func (p *Problem) checkPlanted(plant func(*tracer, *trace) error) ([]Stage, error) {
	c, err := newChecker(context.Background(), p, p.Start(), 1)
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
	if err := plant(t, traces[2]); err != nil {
		return nil, err
	}
	return t.judge(traces)
}

// CheckAgainst gives the route Analytic another problem.
func (p *Problem) CheckAgainst(faulty *Problem) ([]Stage, error) {
	return p.checkPlanted(func(t *tracer, tr *trace) (err error) {
		misled := *t
		if misled.summed, err = newModel(faulty); err != nil {
			return err
		}
		wrong, err := misled.analytic()
		if err == nil {
			*tr = *wrong
		}
		return err
	})
}

// CheckScaled scales the derivatives of the route Analytic at one stage.
func (p *Problem) CheckScaled(stage int, factor float64) ([]Stage, error) {
	return p.checkPlanted(func(_ *tracer, tr *trace) error {
		floats.Scale(factor, tr.slopes[stage])
		return nil
	})
}

// JudgeClaim gives the first stage of a check with a claim, and no other.
func (p *Problem) JudgeClaim(claimed []float64) (*gradcheck.Report, error) {
	c, err := newChecker(context.Background(), p, p.Start(), 0)
	if err != nil {
		return nil, err
	}
	return c.claim(claimed, nil)
}
