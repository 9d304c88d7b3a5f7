package main

import (
	"context"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/incentive"
)

func (j incentiveJob) check(ctx context.Context, x, claimed []float64, o *options) (*checks, error) {
	stages, err := j.Incentive.Check(ctx, x, &incentive.CheckSettings{Seed: o.seed, Claimed: claimed, Rounding: o.rounding, AsPrinted: o.asPrinted})
	if len(stages) == 0 {
		return nil, err
	}
	c := &checks{}
	for _, stage := range stages {
		c.rows = append(c.rows, checkRow{name: stage.Name, equation: stage.Equation, report: stage.Report})
	}
	if err != nil { // the stages that did finish must not add up to a pass
		stopped := &gradcheck.Report{Verdict: gradcheck.Inconclusive, Reason: gradcheck.Stopped, Err: err}
		c.rows = append(c.rows, checkRow{name: "the rest", report: stopped})
	}
	if claimed != nil && stages[0].Report.Verdict == gradcheck.Fail {
		c.notes = append(c.notes, "Nothing else was checked; leave out --claimed to compare the stages.")
	}
	return c, err
}
