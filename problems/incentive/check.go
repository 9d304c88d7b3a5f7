package incentive

import (
	"cmp"
	"context"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/incentive/internal/check"
)

// CheckSettings tune [Problem.Check]. A nil pointer means the defaults.
type CheckSettings struct {
	// Seed fixes the sequences and the directions that are drawn.
	Seed uint64

	// Claimed is a gradient of J to be judged first, with one entry for each payment. If it fails,
	// nothing else is checked. The reference is the exact gradient wherever the exact sum is feasible.
	// A problem that samples fails only a claim that sampling error cannot account for.
	Claimed []float64
	// Rounding, unless nil, is the most that writing each entry of Claimed as text may have changed it.
	Rounding []float64

	// AsPrinted checks the formulas as the paper prints them, in place of the stages.
	AsPrinted bool
}

// A Stage is the verdict on one step from the payments to J.
type Stage gradcheck.Stage

// CheckAll compares the routes at x, in values and in derivatives, at each stage: Q*, policy, P(y|i),
// posterior, entropy and total. A mistake belongs to the first stage that fails. A problem that samples
// also has its estimator tested for bias, if the exact sum is feasible. The last row compares the route
// Gorgonia with Autodiff; it is skipped if the problem is too large for that route.
//
// A claim is judged first, as [CheckSettings] describes. Where the whole would be slow, CheckAll takes
// fewer sequences, directions or routes, and the report's note says so. If it is interrupted, it
// returns the stages that it finished along with the error.
func (p *Problem) CheckAll(ctx context.Context, x []float64, request *gradcheck.Request) (*gradcheck.Table, error) {
	results, err := p.check(ctx, x, cmp.Or(request, &gradcheck.Request{}), true)
	if results == nil || len(results.Stages) == 0 {
		return nil, err
	}
	if err != nil {
		results.Stop(err)
	}
	return results, err
}

// Check is [Problem.CheckAll], without the row of Gorgonia. It returns only the stages that were finished.
func (p *Problem) Check(ctx context.Context, x []float64, settings *CheckSettings) ([]Stage, error) {
	s := cmp.Or(settings, &CheckSettings{})
	results, err := p.check(ctx, x, &gradcheck.Request{Seed: s.Seed, Claimed: s.Claimed, Rounding: s.Rounding, AsPrinted: s.AsPrinted}, false)
	if results == nil {
		return nil, err
	}
	return asStages(results.Stages), err
}

func asStages(rows []gradcheck.Stage) (stages []Stage) {
	for _, row := range rows {
		stages = append(stages, Stage(row))
	}
	return stages
}

func (p *Problem) check(ctx context.Context, x []float64, request *gradcheck.Request, withGorgonia bool) (*gradcheck.Table, error) {
	m, err := newModel(p)
	if err != nil {
		return nil, err
	}
	if err := m.checkPoint(x); err != nil {
		return nil, err
	}
	const tables = 64 // each route's action values and policies, and their derivatives in several directions
	if err := m.checkPlans("a check", tables); err != nil {
		return nil, err
	}
	return check.Run(ctx, checkedModel{m}, x, request, withGorgonia)
}
