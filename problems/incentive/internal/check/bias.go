package check

import "github.com/gradus-go/gradus/graph/gradcheck"

// The test for bias takes as many estimates as biasWork allows, within these bounds.
const (
	fewestBiasDraws = 20
	mostBiasDraws   = 1000
	biasWork        = 40 * maxProductWork
	mostBiasSamples = 2000 // sequences in each estimate
	typicalSweeps   = 300  // the work of a Bellman solve, in passes over the moves
)

// bias tests the mean of the sampled gradient against the exact one.
func (c *checker) bias() ([]gradcheck.Stage, error) {
	if c.Samples == 0 || c.count == 0 {
		return nil, nil
	}
	c.begin("sampling bias")
	_, exact, _, err := c.exact()
	if err != nil {
		return nil, err
	}
	// The mean does not depend on the size of a sample, so many small ones will do.
	small := *c
	small.model = c.withSamples(c.affordable(min(c.Samples, mostBiasSamples)))
	estimate, err := small.estimator()
	if err != nil {
		return nil, err
	}
	s := c.settings(c.shape())
	s.Tolerance = claimTolerance
	bellmanWork := float64(max(typicalSweeps, c.Horizon)) * float64(c.Types*c.Moves)
	s.Draws = int(min(mostBiasDraws, max(fewestBiasDraws, biasWork/(c.sequenceWork()*float64(small.Samples)+bellmanWork))))
	s.Absolute = c.gain() / float64(s.Draws*small.Samples) // the effect of an action too rare to be drawn
	r := gradcheck.CheckBias(estimate, exact, s)
	r.AllowSmallGradient()
	r.Routes = []string{"sampled", "exact"}
	return []gradcheck.Stage{{Name: "sampling bias", Equation: "14", Report: r}}, nil
}
