package incentive

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gradus-go/gradus/problems/incentive/internal/search"
	"github.com/gradus-go/gradus/solvers"
)

// DefaultStarts returns how many starts Solve makes unless told otherwise. On random maps, more than 8
// seldom find anything better.
func (p *Problem) DefaultStarts() int { return 8 }

// Solve is Design without the descriptions.
func (p *Problem) Solve(ctx context.Context, start []float64, route Route, settings *solvers.Settings) (*solvers.Result, error) {
	design, err := p.Design(ctx, start, route, settings)
	if design == nil {
		return nil, err
	}
	return &design.Result, err
}

// A Design is the best incentive that a search found.
type Design struct {
	// Result's Value is J at X: exact, or on sequences that the search has not seen. Its Optima are the
	// best of the distinct points at which descents ended.
	solvers.Result

	// Paid describes X, and Unpaid describes no payments. Neither has a Gradient.
	// They are nil if the solve was cancelled and describing would take long.
	Paid, Unpaid *Evaluation

	// Starts is the number that were made. It is less than was asked if time ran out.
	Starts int
}

// With a deadline, each stage ends when this share of the time has passed. The rest is for scoring.
const (
	exploringShare  = 0.55
	racingShare     = 0.7
	descendingShare = 0.88
)

// Design minimises J within the payments' caps and the budget. It sets the settings' Set and Sampled itself.
//
// J has many local minima. The first start is a descent from start, or from the payments' own starts if
// that is nil. Each of the others scans the payments one by one for the sizes at which a type changes its
// route, races those candidates on common draws, and descends from the best. That search uses the route
// Autodiff. The last descent, which decides the status, uses the given route and the settings' Method.
// With one start, or with the settings' own Restart, there is no search but plain [solvers.Minimize].
//
// If ctx has a deadline, the search leaves time for the last descent and for scoring. As with
// solvers.Minimize, a solve that does not converge returns its best point with its error.
func (p *Problem) Design(ctx context.Context, start []float64, route Route, settings *solvers.Settings) (*Design, error) {
	m, err := newModel(p)
	if err != nil {
		return nil, err
	}
	if start == nil {
		start = m.Start()
	}
	if err := m.checkPoint(start); err != nil {
		return nil, err
	}
	d := &designer{route: route, settings: *cmp.Or(settings, &solvers.Settings{}), began: time.Now()}
	d.settings.Set, d.settings.Sampled = m.feasible(), m.Samples > 0
	d.settings.Starts = cmp.Or(d.settings.Starts, p.DefaultStarts())
	if d.response, err = m.respond(Autodiff); err != nil {
		return nil, err
	}
	if d.f, err = m.objective(route, d.settings.Seed); err != nil {
		return nil, err
	}
	d.problem = d.searchProblem()

	solve := d.search
	if d.settings.Starts == 1 || d.settings.Restart != nil {
		solve = d.minimize
	}
	design, err := solve(ctx, start)
	if design == nil {
		return nil, err
	}
	if scoreErr := d.describe(ctx, design); scoreErr != nil && err == nil {
		design.Status, err = solvers.Stalled, fmt.Errorf("%w: J fails on a fresh sample at the best point: %w", solvers.ErrNotConverged, scoreErr)
	}
	return design, err
}

// A designer holds one call of Design.
type designer struct {
	*response
	problem  search.Problem
	route    Route
	f        solvers.Objective // by the route
	settings solvers.Settings
	began    time.Time
}

// until returns a context that ends when a share of the time to ctx's deadline has passed.
func (d *designer) until(ctx context.Context, share float64) (context.Context, context.CancelFunc) {
	deadline, bounded := ctx.Deadline()
	if !bounded {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, d.began.Add(time.Duration(share*float64(deadline.Sub(d.began)))))
}

// minimize solves with no search. Sampled runs are ranked on one fresh sample.
func (d *designer) minimize(ctx context.Context, start []float64) (*Design, error) {
	s := d.settings
	if s.Sampled && s.Starts > 1 && s.Score == nil {
		const draws, rankingSeed = 10, 0x9e3779b97f4a7c15
		e, sample := d.newEvaluator(d.problem.Work), search.Sample{Size: draws * d.Samples, Draw: s.Seed ^ rankingSeed}
		s.Score = func(x []float64) (float64, error) { return e.Value(nil, x, sample) }
	}
	ctx, cancel := d.until(ctx, descendingShare)
	defer cancel()
	best, err := d.descend(ctx, start, s)
	if best == nil {
		return nil, err
	}
	return &Design{Result: *best, Starts: s.Starts}, err
}

// descend is solvers.Minimize, except that it takes a level J for a minimum.
func (d *designer) descend(ctx context.Context, start []float64, s solvers.Settings) (*solvers.Result, error) {
	const flat = 1e-9 // the residual that counts as zero, unless the settings give a Tolerance
	best, err := solvers.Minimize(ctx, d.f, start, &s)
	_, builtIn := d.Objective.(Measure)
	if best != nil && builtIn && best.Status == solvers.Stalled && best.Residual <= cmp.Or(s.Tolerance, flat) {
		// Where policies saturate, J is level and x is not determined. A solver cannot tell that from
		// a function in tiny units, but a Measure is of order 1.
		best.Status, err = solvers.Converged, nil
	}
	return best, err
}
