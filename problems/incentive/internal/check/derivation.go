package check

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/route"
)

// This file sets the steps of a user's derivation beside the routes, so that a wrong gradient is
// traced to the first stage at which it leaves them.

// stageFunctions names the function in Request.Stages for the values of each stage. With jacobianSuffix,
// it names that for their derivatives, which have a last axis for the payments. The total is the claim itself.
var stageFunctions = [stageCount]string{"stage_q", "stage_policy", "stage_likelihood", "stage_posterior", "stage_entropy"}

const jacobianSuffix = "_jacobian"

// hasDerivation reports whether the request has a function for some stage.
func (c *checker) hasDerivation() bool { return len(c.request.Stages) > len(c.unknownFunctions()) }

// unknownFunctions lists the request's functions that belong to no stage.
func (c *checker) unknownFunctions() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.request.Stages)), func(name string) bool {
		return slices.Contains(stageFunctions[:totalStage], strings.TrimSuffix(name, jacobianSuffix))
	})
}

// noteUnknownFunctions says which functions were not used, since a misspelt name would otherwise look like a pass.
func (c *checker) noteUnknownFunctions(results *gradcheck.Table) {
	if unknown := c.unknownFunctions(); len(unknown) > 0 {
		results.Notes = append(results.Notes, fmt.Sprintf("No stage has a function %s. They are %s, each also with %s.",
			strings.Join(unknown, " or "), strings.Join(stageFunctions[:totalStage], ", "), jacobianSuffix))
	}
}

// withDerivation compares the user's functions for a stage with the trace of Autodiff, once the routes'
// own report has not failed it. It returns the report of the row.
func (t *tracer) withDerivation(stage int, reference *trace, row *gradcheck.Report) (*gradcheck.Report, error) {
	if stage == totalStage || row.Verdict == gradcheck.Fail {
		return row, nil
	}
	var compared []string
	for _, derivatives := range []bool{false, true} {
		name, what, shape, ours := stageFunctions[stage], "values", t.stageShape(stage), reference.values[stage]
		if derivatives {
			name, what, shape, ours = name+jacobianSuffix, "derivatives", t.shape(), reference.gradients[stage]
		}
		if t.request.Stages[name] == nil {
			continue
		}
		if stage == entropyStage && t.Samples > 0 {
			row.AddNote("%s is left out, since it cannot know the sequences that were drawn: set samples to 0", name)
			continue
		}
		theirs, err := t.callStage(stage, name, derivatives)
		if err != nil {
			return nil, err
		}
		s := t.settings(shape)
		s.Tolerance = max(t.tolerance, cmp.Or(t.request.Tolerance, claimTolerance))
		routes := []gradcheck.Route{{Name: string(route.Autodiff), Values: ours}, {Name: "claimed", Values: theirs}}
		r := gradcheck.Compare(routes, s)
		if r.Verdict != gradcheck.Pass {
			blameDerivation(r, row, name, what, compared)
			if derivatives && stage < entropyStage {
				r.AddNote("each entry is the derivative, in one payment, of the stage's values summed with random weights")
			}
			return r, nil
		}
		row.Worst, compared = max(row.Worst, t.worstAboveFloor(r, routes)), append(compared, what)
	}
	if len(compared) > 0 {
		row.Routes = append(row.Routes, "claimed")
	}
	if len(compared) == 1 {
		row.AddNote("of the claim, only the %s were compared", compared[0])
	}
	return row, nil
}

// blameDerivation rewords the comparison of two routes, which cannot say which is wrong. Here the row can.
func blameDerivation(r, row *gradcheck.Report, function, what string, agreed []string) {
	_, mistake, _ := strings.Cut(r.Diagnosis.Text, " as right, ")
	r.Diagnosis.Text = fmt.Sprintf("the %s that %s gives are wrong: %s", what, function, cmp.Or(mistake, r.Diagnosis.Text))
	r.Routes, r.Odd = append(row.Routes, "claimed"), []string{"claimed"}
	if len(agreed) > 0 {
		r.AddNote("its %s are right", agreed[0])
	}
}

// callStage returns what a user's function gives in the form that a trace has: the values of the stage, or
// the gradient of their weighted sum.
func (t *tracer) callStage(stage int, name string, derivatives bool) ([]float64, error) {
	var data []gradcheck.Array
	if stage == likelihoodStage || stage == posteriorStage {
		data = append(data, gradcheck.Array{Shape: []int{len(t.logUnits), t.Observations}, Values: t.sample.sequences, Integer: true})
	}
	result, err := t.request.Stages[name](t.x, data...)
	if err != nil {
		return nil, err
	}
	want, width := t.stageShape(stage), 1
	if derivatives {
		width = len(t.x)
	}
	if !beginsWith(result.Shape, want) || len(result.Values) != graph.Shape(want).Size()*width {
		if derivatives {
			want = append(want, width)
		}
		return nil, fmt.Errorf("%s returned shape %v; want %v", name, graph.Shape(result.Shape), graph.Shape(want))
	}
	values := slices.Clone(result.Values)
	if stage == likelihoodStage {
		for k, v := range values { // v/unit, where the unit alone might underflow
			values[k] = math.Copysign(math.Exp(math.Log(math.Abs(v))-t.logUnits[k/width%len(t.logUnits)]), v)
		}
	}
	if !derivatives {
		return values, nil
	}
	gradient := make([]float64, width)
	for k, weight := range t.weights[stage] {
		floats.AddScaled(gradient, weight, values[k*width:(k+1)*width])
	}
	return gradient, nil
}

// beginsWith reports whether a shape has the given leading axes, those of length 1 aside.
func beginsWith(shape, leading []int) bool {
	isOne := func(n int) bool { return n == 1 }
	shape, leading = slices.DeleteFunc(slices.Clone(shape), isOne), slices.DeleteFunc(slices.Clone(leading), isOne)
	return len(shape) >= len(leading) && slices.Equal(shape[:len(leading)], leading)
}
