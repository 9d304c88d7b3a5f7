package solvers

import "math"

// patience notices when a search has stopped making progress.
type patience struct {
	record      float64 // the lowest residual so far
	steps, idle int
	allowed     int
}

func newPatience(allowed int) patience { return patience{record: math.Inf(1), allowed: allowed} }

// exhausted records a step, which made progress if it was otherwise better or set a record.
// Long searches are slow ones, so the allowance grows with the steps taken.
func (p *patience) exhausted(residual float64, better bool) bool {
	p.steps++
	p.idle++
	if better || residual < 0.999*p.record {
		p.record, p.idle = min(p.record, residual), 0
	}
	return p.idle > p.allowed+p.steps/3
}
