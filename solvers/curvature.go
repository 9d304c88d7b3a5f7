package solvers

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	// A search leaves a doubtful point by longEscape times the sizes of the variables. Where the
	// curvature is clearly negative it tries shortEscape too, in case the first leapt over the dip.
	longEscape, shortEscape = 0.1, 1e-3
	// maxStationaryPoints bounds the stationary points that one run may leave.
	maxStationaryPoints = 50
)

const (
	errSaddles diagnosis = "the search went from one stationary point to the next, and none was a minimum: go on from the best point"
	errEndless diagnosis = "the objective falls for ever as x grows, so it has no minimum there: bound x, or add a penalty on it"
)

// A doubt says why a stationary point may be no minimum.
type doubt struct {
	// direction is one along which the curvature is not clearly positive, or nil. Each entry is at most its variable's size.
	direction []float64
	negative  bool // the curvature is clearly negative
}

// A curvedSearch is a search that can test the second-order conditions where it ends.
type curvedSearch interface {
	search
	// examine tests the point at which the search converged, or found the constraints infeasible.
	examine() doubt
	// resume begins a search like this one at x, which lies the given share of the sizes from where it ended.
	resume(x []float64, distance float64) (curvedSearch, error)
}

// A saddleEscape runs a search until it ends at a local minimum. Where the curvature at its end is negative,
// or zero so that higher derivatives decide, it resumes the search a little way along that direction, on one
// side and then on the other. A point stands once its curvature is positive, or no such search ends lower.
type saddleEscape struct {
	curvedSearch
	rays      rayTest
	tolerance float64

	start, previous []float64 // x at the start of the run, and before the last step
	firstValue      float64
	ended           bool // the present search has been compared with the candidate

	candidate *Result // the best end so far, with its status
	doubt     doubt
	distances []float64 // along the doubt's direction, that remain to be tried
	escapes   int
}

func newSaddleEscape(inner curvedSearch, f Objective, s *Settings) *saddleEscape {
	first := inner.current()
	return &saddleEscape{
		curvedSearch: inner, rays: rayTest{f, shapeOf(s.Set), s.Constraints, s.Tolerance}, tolerance: s.Tolerance,
		start: slices.Clone(first.X), previous: slices.Clone(first.X), firstValue: first.Value,
	}
}

func (e *saddleEscape) verdict(last bool) Status {
	if !e.ended {
		if status := e.curvedSearch.verdict(last); status != running {
			e.conclude(status)
		}
	}
	settled := e.ended && len(e.distances) == 0
	// With no steps left, a point of zero curvature stands unless something lower has been seen.
	unrefuted := last && e.candidate != nil && !e.doubt.negative && !e.improves(e.curvedSearch.best())
	if (settled || unrefuted) && e.escapes <= maxStationaryPoints {
		return e.candidate.Status
	}
	return running
}

// conclude compares the end of a search with the candidate, and examines it if it is better.
func (e *saddleEscape) conclude(status Status) {
	r := e.curvedSearch.best()
	r.Status, e.ended = status, true
	if e.candidate != nil && !e.improves(r) {
		return
	}
	e.candidate, e.doubt, e.distances = r, doubt{}, nil
	if status != Converged && status != Infeasible {
		return
	}
	if status == Converged {
		journey := floats.SubTo(make([]float64, len(r.X)), r.X, e.start)
		endless, lowerAhead := e.rays.follow(r, journey)
		if endless {
			r.Status, r.cause = Diverged, errEndless
			return
		}
		if r.Receding = e.rays.receding(r, e.previous); lowerAhead {
			e.doubt.direction = journey
		}
	}
	if d := e.examine(); d.negative || e.doubt.direction == nil {
		e.doubt = d
	}
	if e.doubt.direction != nil {
		e.distances = []float64{longEscape, -longEscape}
		e.escapes++
	}
	if e.doubt.negative {
		e.distances = append(e.distances, shortEscape, -shortEscape)
	}
}

// improves reports whether r is better than the candidate by more than two solves of one minimum can differ.
func (e *saddleEscape) improves(r *Result) bool {
	if e.candidate.Status == Infeasible || !r.knownFeasible() {
		return r.knownFeasible()
	}
	margin := 10 * e.tolerance
	if r.Status != Converged { // Its value may owe something to a small violation.
		margin = math.Sqrt(e.tolerance)
	}
	fallen := math.Abs(e.firstValue - e.candidate.Value) // gives a scale to a minimum of zero
	return r.Value < e.candidate.Value-margin*max(math.Abs(e.candidate.Value), min(1, fallen))
}

func (e *saddleEscape) step() error {
	switch {
	case e.escapes > maxStationaryPoints:
		return errSaddles
	case e.ended:
		e.escape()
		return nil
	}
	before := slices.Clone(e.current().X)
	err := e.curvedSearch.step()
	if !slices.Equal(before, e.current().X) {
		e.previous = before
	}
	if err == nil {
		return nil
	}
	status := e.curvedSearch.verdict(true)
	if status == running {
		status = Stalled
	}
	if e.conclude(status); e.candidate.Status == Stalled && !errors.Is(err, errNoProgress) {
		e.candidate.cause = err
	}
	if len(e.distances) > 0 {
		return nil
	}
	return err
}

// escape resumes the search at the next distance from the candidate, if the functions are defined there.
func (e *saddleEscape) escape() {
	distance, x := e.distances[0], make([]float64, len(e.start))
	e.distances = e.distances[1:]
	advance(x, e.rays.set, e.candidate.X, distance, e.doubt.direction)
	if next, err := e.resume(x, math.Abs(distance)); err == nil {
		e.curvedSearch, e.previous, e.ended = next, x, false
	}
}

func (e *saddleEscape) best() *Result {
	if !e.ended {
		if present := e.curvedSearch.best(); e.candidate == nil || e.improves(present) {
			return present
		}
	}
	r := *e.candidate
	return &r
}

// inSizes returns sizes∘v, scaled so that its largest entry is one size, or nil if v is zero.
func inSizes(v, sizes []float64) []float64 {
	direction := slices.Clone(v[:len(sizes)])
	largest := normInf(direction)
	if !(largest > 0) || !isFinite(largest) {
		return nil
	}
	floats.Scale(1/largest, direction)
	floats.Mul(direction, sizes)
	return direction
}
