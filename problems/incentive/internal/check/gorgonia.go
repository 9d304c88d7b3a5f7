package check

import (
	"cmp"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/incentive/internal/stock"
	"github.com/gradus-go/gradus/problems/route"
)

// witness adds one row, in which the route Gorgonia is compared with the trace of Autodiff in the values
// of every stage and in the gradient of J. If that route cannot take the problem, the row is skipped
// with the reason.
func (t *tracer) witness(results *gradcheck.Table, autodiff *trace) error {
	const name = string(route.Gorgonia)
	if !t.Has(route.Gorgonia) {
		return nil
	}
	t.begin(name)
	gorgonia, err := t.gorgonia()
	if t.ctx.Err() != nil {
		return t.ctx.Err()
	}
	if err != nil {
		results.Skipped = append(results.Skipped, gradcheck.Skip{Name: name, Reason: err.Error()})
	} else {
		results.Add(name, "", t.compareWhole(autodiff, gorgonia))
	}
	return nil
}

// compareWhole returns the worst comparison of two traces.
func (t *tracer) compareWhole(a, b *trace) *gradcheck.Report {
	var parts gradcheck.Table
	compare := func(what string, shape []int, byA, byB []float64) {
		routes := []gradcheck.Route{{Name: string(a.by), Values: byA}, {Name: string(b.by), Values: byB}}
		r := gradcheck.Compare(routes, t.settings(shape))
		if r.Verdict == gradcheck.Pass {
			r.Worst = t.worstAboveFloor(r, routes)
		} else {
			r.AddNote("the %s are the first to differ", what)
		}
		parts.Add(what, "", r)
	}
	for stage, label := range stageLabels {
		compare("values of "+label.Name, t.stageShape(stage), a.values[stage], b.values[stage])
	}
	compare("gradients of J", t.shape(), a.gradients[totalStage], b.gradients[totalStage])
	return parts.Worst().Report
}

// gorgonia traces the route Gorgonia. Each of its gradients is slow, so it takes only that of J.
func (t *tracer) gorgonia() (*trace, error) {
	m, err := t.summed.Stock()
	if err != nil {
		return nil, err
	}
	point, err := m.At(t.x)
	if err != nil {
		return nil, err
	}
	sequences, tr := t.AsSequences(t.sample.sequences), &trace{by: route.Gorgonia}
	for stage, quantity := range [stageCount]func() stock.Quantity{
		valueStage:      point.ActionValues,
		policyStage:     point.Policies,
		likelihoodStage: func() stock.Quantity { return point.Likelihoods(sequences, t.logUnits) },
		posteriorStage:  func() stock.Quantity { return point.Posteriors(sequences) },
		entropyStage:    func() stock.Quantity { return t.summed.EntropyAlone().LossAt(point, t.key) },
		totalStage:      func() stock.Quantity { return point.Total(t.summed.LossAt(point, t.key)) },
	} {
		q := quantity()
		if tr.values[stage], err = q.Values(); err == nil && stage == totalStage {
			tr.gradients[stage], err = q.Gradient(t.weights[stage])
		}
		if err = cmp.Or(err, t.ctx.Err()); err != nil {
			return nil, err
		}
	}
	return tr, nil
}
