package task

import (
	"context"
	"slices"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/solvers"
)

// An Incentive is the Task of a leader who pays followers to reveal their types.
type Incentive struct {
	Scenario *scenario.Scenario // as it was loaded; do not change it
	spec     Spec
}

// IncentiveDetails are the Details of an Incentive.
type IncentiveDetails struct {
	Types    []string              // the names of the followers
	Payments []string              // what each payment is for
	Paid     *incentive.Evaluation // at the result's payments
	Unpaid   *incentive.Evaluation // with no payments; only a solution has it

	// Seed is that of the two evaluations. A solution's differs from the Spec's, so that a sampled
	// solve is described on sequences that it has not seen.
	Seed uint64
}

// Fields implements Details.
func (d *IncentiveDetails) Fields() []Field {
	e := d.Paid
	basis := Field{"sequences", e.Sequences}
	if sampled := e.Sequences == 0; sampled {
		basis = Field{"entropy_stderr", e.EntropyStderr}
	}
	fields := []Field{
		{"entropy", e.Entropy}, basis, {"cost", e.Cost}, {"types", d.Types},
		{"entropy_by_type", e.EntropyByType}, {"posterior_by_type", e.PosteriorByType},
	}
	if d.Unpaid != nil {
		fields = append(fields, Field{"entropy_before", d.Unpaid.Entropy})
	}
	if d.Unpaid != nil && e.Samples > 0 {
		fields = append(fields, Field{"value_stderr", e.ValueStderr}, Field{"scored_sequences", e.Samples})
	}
	return append(fields, Field{"payments", d.Payments})
}

// Payments says what each payment is for.
func (t *Incentive) Payments() (names []string) {
	for _, payment := range t.Scenario.Incentive.Payments {
		names = append(names, payment.Describe(t.Scenario.Grid))
	}
	return names
}

// Types returns the names of the followers.
func (t *Incentive) Types() (names []string) {
	for _, f := range t.Scenario.Incentive.Followers {
		names = append(names, f.Name)
	}
	return names
}

// Shape implements Task.
func (t *Incentive) Shape() []int { return []int{len(t.Scenario.Incentive.Payments)} }

// Start implements Task.
func (t *Incentive) Start() []float64 { return t.Scenario.Incentive.Start() }

// Routes implements Task.
func (t *Incentive) Routes() []route.Route { return commonRoutes(t.Scenario.Incentive.AllRoutes()) }

// Traits serves [TraitsOf].
func (t *Incentive) Traits() Traits {
	return Traits{
		Sampled:       t.Scenario.Incentive.Samples > 0,
		Witnesses:     []route.Route{route.Gorgonia, route.Primitive, route.Analytic, route.Autodiff, route.Adjoint},
		SharedEngines: []route.Route{route.Autodiff, route.Adjoint},
	}
}

// Func implements Task.
func (t *Incentive) Func(by route.Route) (solvers.Objective, error) {
	return t.Scenario.Incentive.Func(incentive.Route(by), t.spec.Seed)
}

// Evaluate implements Task.
func (t *Incentive) Evaluate(_ context.Context, x []float64) (*Evaluation, error) {
	e, err := t.Scenario.Incentive.Evaluate(x, incentive.Route(t.spec.Route), t.spec.Seed)
	if err != nil {
		return nil, err
	}
	details := &IncentiveDetails{Types: t.Types(), Payments: t.Payments(), Paid: e, Seed: t.spec.Seed}
	return &Evaluation{X: slices.Clone(x), Value: e.Value, Gradient: e.Gradient, Details: details}, nil
}

// Check implements Task.
func (t *Incentive) Check(ctx context.Context, x []float64, request *gradcheck.Request) (*Checks, error) {
	results, err := t.Scenario.Incentive.CheckAll(ctx, x, t.spec.request(request))
	return newChecks(results), err
}
