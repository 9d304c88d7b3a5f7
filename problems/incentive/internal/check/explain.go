package check

// This file looks for the faulty step behind a claim that has failed.

import (
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops/diagnose"
)

// timeForEach bounds each of the searches of a problem that samples, which may need three.
const timeForEach = 2 * time.Second

// explain searches the graph of the exact sum if key is nil, and otherwise that of the key's sequences.
func (c *checker) explain(r *gradcheck.Report, key []float64, claim diagnose.Claim, s *gradcheck.Settings) error {
	if r.Verdict != gradcheck.Fail {
		return nil
	}
	c.begin("the faulty step")
	problem, err := c.Derivation(c.x, key)
	if err != nil {
		return err
	}
	if c.Samples > 0 {
		problem.TimeLimit = timeForEach
	}
	claim.At, claim.Values = c.x, c.request.Claimed
	diagnose.Explain(r, problem, claim, s)
	return nil
}

// explainExact takes the claim for an exact sum.
func (c *checker) explainExact(r *gradcheck.Report, s *gradcheck.Settings) error {
	return c.explain(r, nil, diagnose.Claim{Rounding: c.request.Rounding, Func: c.request.Claim}, s)
}

// explainSampled takes the claim for an estimate, on which r is the report. A mistake that reproduces it from the seed's own
// draws fails it, however small. From other draws, a mistake can only be matched to within the spread of ours.
func (c *checker) explainSampled(r *gradcheck.Report, s *gradcheck.Settings) (*gradcheck.Report, error) {
	if r.Verdict == gradcheck.Pass {
		return r, nil
	}
	key, same := c.Key(c.seed), compareClaim(c.draws[0], c.request.Claimed, s)
	same.AllowRounding(c.request.Rounding)
	if err := c.explain(same, key, diagnose.Claim{Rounding: c.request.Rounding}, s); err != nil || same.Explanation != nil {
		same.AddNote("judged against the estimate from the %d sequences that the seed draws", c.Samples)
		return same, err
	}
	if c.draws[len(c.draws)-1] == nil {
		return r, nil
	}
	const deviations = 6 // of one estimate; the spread is itself estimated, and the reference may be a sample too
	// A mistake that lengthens the gradient, as a lost baseline does, lengthens its sampling error too.
	longer := max(1, floats.Norm(c.request.Claimed, 2)/floats.Norm(meanOf(c.draws), 2))
	spread, column := make([]float64, len(c.x)), make([]float64, len(c.draws))
	for i := range spread {
		for k, draw := range c.draws {
			column[k] = draw[i]
		}
		spread[i] = longer * deviations * stat.StdDev(column, nil)
	}
	if c.count > 0 {
		key = nil
	}
	tried := *r
	tried.Diagnosis.Kind = gradcheck.Unexplained // a length along the gradient is no true factor
	if err := c.explain(&tried, key, diagnose.Claim{Rounding: spread, Sampled: true}, s); err != nil || tried.Explanation == nil {
		return r, err
	}
	return &tried, nil
}
