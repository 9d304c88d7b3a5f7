package solvers

import "math"

// enoughProgress is the factor by which a residual must fall to count as progress. A smaller fall
// may be rounding, or a creep towards a limit above zero.
const enoughProgress = 0.999

// A stallDetector notices when a search has stopped making progress.
type stallDetector struct {
	bestResidual float64 // the lowest residual so far
	steps        int
	idle         int // steps since the last that made progress
	allowed      int // idle steps, at the start of a search
}

func newStallDetector(allowed int) stallDetector {
	return stallDetector{bestResidual: math.Inf(1), allowed: allowed}
}

// stalled records a step, and reports whether too many in a row have made no progress. A step makes
// progress if it lowers the residual, or if the caller found it better in another way. Long searches
// are slow ones, so the allowance grows by a third of the steps taken.
func (p *stallDetector) stalled(residual float64, better bool) bool {
	p.steps++
	p.idle++
	if better || residual < enoughProgress*p.bestResidual {
		p.bestResidual, p.idle = min(p.bestResidual, residual), 0
	}
	return p.idle > p.allowed+p.steps/3
}
