package solvers

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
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
	best, bestErr := d.scoredRun(begin, x, 0)
	if best == nil {
		return nil, bestErr
	}
	optima := d.tally(nil, best)
	for k := 1; k < d.Starts && d.ctx.Err() == nil; k++ {
		restart := cube.point(k - 1)
		if d.Restart != nil {
			d.Restart(restart, best.bound())
		} else {
			spread(restart, region, x)
		}
		if !allFinite(restart) && isFinite(best.bound()) {
			return nil, fmt.Errorf("solvers: restart %d is NaN or infinite: Restart must give finite points", k)
		}
		region.project(restart)
		r, err := d.scoredRun(begin, restart, k)
		if r == nil {
			continue // The restart fell where the function is undefined.
		}
		if unscored := r.Status == Canceled && d.Score != nil; unscored {
			continue
		}
		settled := anyWillDo && bestErr == nil
		if optima = d.tally(optima, r); !settled && r.beats(best) {
			best, bestErr = r, err
		}
	}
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
	strata      []int // for each axis, a permutation of the points
	points, dim int
	rng         *rand.Rand
}

func newHypercube(points, dim int, seed uint64) (*hypercube, error) {
	if err := limit.CheckMemory(fmt.Sprintf("solvers: drawing %d restarts", points), 8*float64(points)*float64(dim)); err != nil {
		return nil, err
	}
	h := &hypercube{points: points, dim: dim, rng: newRand(seed)}
	for range dim {
		h.strata = append(h.strata, h.rng.Perm(points)...)
	}
	return h, nil
}

func (h *hypercube) point(k int) []float64 {
	x := make([]float64, h.dim)
	for i := range x {
		x[i] = (float64(h.strata[i*h.points+k]) + h.rng.Float64()) / float64(h.points)
	}
	return x
}
