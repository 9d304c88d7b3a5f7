package solvers

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/limit"
)

// multistart runs a search from start and from each restart, and returns the
// best run, or the first that converges if anyWillDo.
func (d *driver) multistart(set Set, start []float64, anyWillDo bool, begin func(x []float64) (search, error)) (*Result, error) {
	region, x := shapeOf(set), slices.Clone(start)
	if err := checkAndProject(region, x); err != nil {
		return nil, err
	}
	cube, err := newHypercube(max(d.Starts-1, 0), len(x), d.Seed)
	if err != nil {
		return nil, err
	}
	var (
		best              *Result
		bestErr, badStart error
		optima            []Optimum
		evaluations       int
	)
	run := func(k int) (r Run) {
		from := slices.Clone(x)
		if k > 0 {
			if from = cube.point(k - 1); d.Restart == nil {
				spread(from, region, x)
			} else if d.Restart(from, best.bound()); !allFinite(from) && isFinite(best.bound()) {
				badStart = fmt.Errorf("solvers: restart %d is NaN or infinite: Restart must give finite points", k)
				return r
			}
			region.project(from)
		}
		d.evaluations = 0
		r.Result, r.Err = d.scoredRun(begin, from, k)
		r.Evaluations = d.evaluations
		return r
	}
	distribute := d.Distribute
	if d.Restart != nil {
		distribute = nil
	}
	for k, run := range distribute.Runs(d.ctx, max(d.Starts, 1), run) {
		evaluations += run.Evaluations
		switch r := run.Result; {
		case badStart != nil:
			return nil, badStart
		case r == nil && k == 0:
			return nil, run.Err
		case r == nil: // The restart fell where the function is undefined.
		case len(r.X) != len(x):
			return nil, fmt.Errorf("solvers: Distribute gave a run of %d variables, not %d", len(r.X), len(x))
		case k > 0 && r.Status == Canceled && d.Score != nil: // It has no score.
		default:
			settled := anyWillDo && bestErr == nil
			if optima = d.tally(optima, r); k == 0 || !settled && r.beats(best) {
				best, bestErr = r, run.Err
			}
		}
	}
	d.evaluations = evaluations
	if d.Starts > 1 {
		slices.SortStableFunc(optima, func(a, b Optimum) int { return cmp.Compare(a.Value, b.Value) })
		best.Optima = optima
	}
	return d.finish(best, bestErr)
}

// tally counts a run, if it converged, towards the optimum that it reached.
func (d *driver) tally(optima []Optimum, r *Result) []Optimum {
	if r.Status != Converged || d.Starts <= 1 {
		return optima
	}
	// Where the curvature vanishes, x is far less accurate than the residual. The value
	// tells apart points that are close only because their units are small.
	apart := math.Sqrt(d.Tolerance)
	near := func(a, b float64) bool { return math.Abs(a-b) <= apart*max(1, math.Abs(a), math.Abs(b)) }
	n := len(r.X)
	if d.Derivatives != nil {
		n -= d.Derivatives.Auxiliary
	}
	for k := range optima {
		if o := &optima[k]; near(o.Value, r.Value) && slices.EqualFunc(o.X[:n], r.X[:n], near) {
			if o.Runs++; r.Value < o.Value {
				o.X, o.Value = slices.Clone(r.X), r.Value
			}
			return optima
		}
	}
	return append(optima, Optimum{slices.Clone(r.X), r.Value, 1})
}

func (d *driver) scoredRun(begin func(x []float64) (search, error), x []float64, start int) (*Result, error) {
	s, err := begin(x)
	if err != nil {
		return nil, err
	}
	r, shortfall := d.run(s, start)
	if d.ctx.Err() != nil {
		r.Status = Canceled
	} else if d.Score != nil {
		r.Value, err = d.Score(r.X)
		if err := finiteOr(err, []float64{r.Value}); err != nil {
			return nil, fmt.Errorf("solvers: Score: %w", err)
		}
	}
	return r, shortfall
}

// knownFeasible reports whether r.Value is known to belong to a feasible point.
func (r *Result) knownFeasible() bool {
	const nearlySolved = 1e-6 // a residual that bounds the violation well enough to compare values
	unconstrained := len(r.Multipliers) == 0
	conclusive := r.Status == Converged || r.Status == Diverged
	return unconstrained || conclusive || r.Residual < nearlySolved
}

// bound returns a value that the minimum cannot exceed.
func (r *Result) bound() float64 {
	if !r.knownFeasible() {
		return math.Inf(1)
	}
	return r.Value
}

// beats ranks runs by feasibility, then by value, and among equal values by convergence.
func (r *Result) beats(other *Result) bool {
	const sameValue = 1e-10 // relative; runs that reach one minimum differ by less
	tie := sameValue * max(math.Abs(r.Value), math.Abs(other.Value))
	switch {
	case r.knownFeasible() != other.knownFeasible():
		return r.knownFeasible()
	case r.knownFeasible() && math.Abs(r.Value-other.Value) > tie:
		return r.Value < other.Value
	case r.Status == Converged:
		return other.Status != Converged || r.Value < other.Value
	}
	return other.Status != Converged && r.Residual < other.Residual
}

// spread maps a point of the unit cube onto the default region of restarts.
func spread(x []float64, region shape, start []float64) {
	const sizes = 3 // how far restarts reach from the start where the set is unbounded
	eachFactor(region, 0, len(x), func(s factor, from, to int) {
		for i := from; i < to; i++ {
			lower, upper := s.bounds(i - from)
			reach := sizes * max(1, math.Abs(start[i]))
			if !isFinite(lower) {
				lower = start[i] - reach
			}
			if !isFinite(upper) {
				upper = start[i] + reach
			}
			x[i] = (1-x[i])*lower + x[i]*upper
		}
	})
}

// A hypercube is a Latin hypercube: on each axis, every stratum holds one point.
type hypercube struct {
	coordinates []float64 // by point, and then by axis
	dim         int
}

func newHypercube(points, dim int, seed uint64) (*hypercube, error) {
	if err := limit.CheckMemory(fmt.Sprintf("solvers: drawing %d restarts", points), 8*float64(points)*float64(dim)); err != nil {
		return nil, err
	}
	h, rng := &hypercube{make([]float64, points*dim), dim}, newRand(seed)
	for i := range dim {
		for k, stratum := range rng.Perm(points) {
			h.coordinates[k*dim+i] = float64(stratum)
		}
	}
	for j, stratum := range h.coordinates {
		h.coordinates[j] = (stratum + rng.Float64()) / float64(points)
	}
	return h, nil
}

func (h *hypercube) point(k int) []float64 { return slices.Clone(h.coordinates[k*h.dim:][:h.dim]) }
