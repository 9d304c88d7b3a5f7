package graphfunc

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops/structure"
	"github.com/gradus-go/gradus/solvers"
)

// A Program minimises Objective over X, within Bounds, with every element
// of Constraints at most zero and every element of Equalities zero.
type Program struct {
	X                       *graph.Expr
	Bounds                  solvers.Box
	Objective               *graph.Expr
	Constraints, Equalities []*graph.Expr
}

// A SmoothProgram is a Program in the form that the interior-point method takes. Its kinks, and any sums that
// would make its Hessian dense, have become auxiliary variables and constraints, which its results leave out.
type SmoothProgram struct {
	original    Program
	auxiliaries []auxiliary
	hasKinks    bool

	z, objective *graph.Expr // z holds X and then the auxiliaries
	// The auxiliaries' constraints lie between the original inequalities and the original equalities.
	below, zero []*graph.Expr
	plan        *derivativePlan
	derivatives *solvers.Derivatives
}

// Smooth restates the program without its kinks, and compiles nothing.
func (p Program) Smooth() *SmoothProgram { return p.restate(nil) }

// expressions lists the objective, the inequalities and the equalities.
func (p Program) expressions() []*graph.Expr {
	return slices.Concat([]*graph.Expr{p.Objective}, p.Constraints, p.Equalities)
}

// restate gives variables to the given sums, and to the kinks.
func (p Program) restate(sums []*graph.Expr) *SmoothProgram {
	exprs, definitions, sumVariables := structure.SumsAsVariables(p.expressions(), sums)
	ofSums := make([]auxiliary, len(sums))
	for k, sum := range sums {
		ofSums[k] = auxiliary{sumVariables[k], sum, math.Inf(-1)}
	}
	wantedSmall, equalities := exprs[:1+len(p.Constraints)], exprs[1+len(p.Constraints):]
	g := &epigraph{done: map[pressed]*graph.Expr{}}
	for k, e := range wantedSmall {
		wantedSmall[k] = g.smooth(e, down)
	}
	s := &SmoothProgram{original: p, auxiliaries: slices.Concat(ofSums, g.auxiliaries), hasKinks: len(g.auxiliaries) > 0}
	exprs = s.joinVariables(slices.Concat(wantedSmall, g.constraints, definitions, equalities))
	firstEquality := len(wantedSmall) + len(g.constraints)
	s.objective, s.below, s.zero = exprs[0], exprs[1:firstEquality], exprs[firstEquality:]

	// A kink may hold the variable of a sum.
	values, variables := make([]*graph.Expr, len(s.auxiliaries)), make([]*graph.Expr, len(s.auxiliaries))
	for k, a := range s.auxiliaries {
		values[k], variables[k] = a.value, a.variable
	}
	for k, value := range graph.Substitute(values, variables[:len(sums)], sums) {
		s.auxiliaries[k].value = value
	}
	return s
}

// joinVariables creates z, and returns the expressions in terms of it.
func (s *SmoothProgram) joinVariables(exprs []*graph.Expr) []*graph.Expr {
	variables := []*graph.Expr{s.original.X}
	for _, a := range s.auxiliaries {
		variables = append(variables, a.variable)
	}
	s.z, exprs = structure.Join(exprs, variables)
	return exprs
}

func elements(exprs []*graph.Expr) (count int) {
	for _, e := range exprs {
		count += e.Size()
	}
	return count
}

// IsConstrained reports whether the program has constraints beyond bounds, or kinks that have become such.
func (s *SmoothProgram) IsConstrained() bool {
	return s.hasKinks || elements(s.below)+elements(s.zero) > 0
}

// A budget bounds the cost of a Newton step.
type budget struct {
	passes int     // through the graph, for the Jacobian and the Hessian
	work   float64 // multiplications, to factor the Newton matrix
}

var (
	// Tens of steps at this cost take as long as a slow solve by a first-order method.
	smoothBudget = budget{passes: 300, work: 1e9}
	// A first-order method does not converge on a kink at all.
	kinkBudget = budget{passes: 2000, work: 1e10}
)

// Differentiate compiles the sparse derivatives. It fails if an op has no second derivative. If onlyIfCheap is set,
// it or Minimize also fails where Newton's steps would cost so much that a first-order method is the better choice.
func (s *SmoothProgram) Differentiate(onlyIfCheap bool) (err error) {
	if err := s.planDerivatives(); err != nil {
		return err
	}
	s.separateLongSums()
	allowed := budget{passes: math.MaxInt}
	if onlyIfCheap && s.hasKinks {
		allowed = kinkBudget
	} else if onlyIfCheap {
		allowed = smoothBudget
	}
	if s.plan.passes() > allowed.passes {
		return fmt.Errorf("the second derivatives take %d passes through the graph", s.plan.passes())
	}
	if s.derivatives, err = s.plan.compile(); err == nil {
		s.derivatives.Auxiliary, s.derivatives.MaxWork = s.z.Size()-s.original.X.Size(), allowed.work
	}
	return err
}

// separateLongSums gives variables to the long sums, if that at least halves the passes.
func (s *SmoothProgram) separateLongSums() {
	const fewPasses = 50 // are not worth restating the program for
	if s.plan.passes() <= fewPasses {
		return
	}
	if sums := structure.LongSums(s.original.X, s.original.expressions()); len(sums) > 0 {
		other := s.original.restate(sums)
		if other.hasKinks == s.hasKinks && other.planDerivatives() == nil && 2*other.plan.passes() < s.plan.passes() {
			*s = *other
		}
	}
}

func (s *SmoothProgram) planDerivatives() (err error) {
	var g *graph.Expr
	if all := slices.Concat(s.below, s.zero); elements(all) > 0 {
		g = Flatten(all)
	}
	s.plan, err = planDerivatives(s.objective, g, s.z)
	return err
}

// Minimize runs the interior-point method, once Differentiate has succeeded. It sets
// the set, the constraints and the derivatives of a copy of the settings.
func (s *SmoothProgram) Minimize(ctx context.Context, start []float64, settings solvers.Settings) (*solvers.Result, error) {
	n := s.original.X.Size()
	if len(start) != n {
		return nil, fmt.Errorf("the start has %d entries, but there are %d variables", len(start), n)
	}
	f, err := graph.Objective(s.objective, s.z)
	if err != nil {
		return nil, err
	}
	if settings.Constraints, err = s.constraints(); err != nil {
		return nil, err
	}
	if start, err = s.extend(start); err != nil {
		return nil, err
	}
	settings.Set, settings.Derivatives = s.set(), s.derivatives
	if report := settings.Progress; report != nil {
		settings.Progress = func(p solvers.Progress) {
			p.X = p.X[:n]
			report(p)
		}
	}
	r, shortfall := solvers.Minimize(ctx, f, start, &settings)
	if r == nil || len(s.auxiliaries) == 0 {
		return r, shortfall
	}
	if err := s.restrict(r); err != nil {
		return nil, err
	}
	return r, shortfall
}

// constraints compiles the values alone, since the derivatives hold the rest.
func (s *SmoothProgram) constraints() (*solvers.Constraints, error) {
	if s.plan.jacobian == nil {
		return nil, nil
	}
	g := s.plan.constraints
	values, err := Values(g, s.z)
	return &solvers.Constraints{
		Count: g.Size(), Equalities: elements(s.zero),
		Values: func(dst, x []float64) error { return values(dst, x) },
	}, err
}

func (s *SmoothProgram) set() solvers.Set {
	set := solvers.Product{{Size: s.original.X.Size(), Set: s.original.Bounds}}
	for _, a := range s.auxiliaries {
		set = append(set, solvers.Block{Size: a.variable.Size(), Set: solvers.Box{Lower: []float64{a.lower}}})
	}
	return set
}

// extend returns the start, within its bounds, followed by the values of the auxiliaries there.
func (s *SmoothProgram) extend(start []float64) ([]float64, error) {
	x := slices.Clone(start)
	if err := s.original.Bounds.Project(x); err != nil || len(s.auxiliaries) == 0 {
		return x, err
	}
	var exprs []*graph.Expr
	for _, a := range s.auxiliaries {
		exprs = append(exprs, a.value)
	}
	evaluate, err := Values(Flatten(exprs), s.original.X)
	if err != nil {
		return nil, err
	}
	values := make([]float64, s.z.Size()-len(x))
	if err := evaluate(values, x); err != nil {
		return nil, fmt.Errorf("cannot evaluate at the start; choose another: %w", err)
	}
	return append(x, values...), nil
}

// restrict turns a result into one of the original program.
func (s *SmoothProgram) restrict(r *solvers.Result) error {
	objective, err := Values(s.original.Objective, s.original.X)
	if err != nil {
		return err
	}
	n := s.original.X.Size()
	original := func(z []float64) ([]float64, float64) {
		value := []float64{math.NaN()}
		_ = objective(value, z[:n]) // a failure leaves NaN or infinity, which says so
		return z[:n:n], value[0]
	}
	r.X, r.Value = original(r.X)
	for k := range r.Optima {
		r.Optima[k].X, r.Optima[k].Value = original(r.Optima[k].X)
	}
	r.Receding = slices.DeleteFunc(r.Receding, func(i int) bool { return i >= n })
	firstEquality := len(r.Multipliers) - elements(s.original.Equalities)
	r.Multipliers = slices.Concat(r.Multipliers[:elements(s.original.Constraints)], r.Multipliers[firstEquality:])
	return nil
}
