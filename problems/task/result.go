package task

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/solvers"
)

// An Evaluation describes a problem at one point.
type Evaluation struct {
	X        []float64
	Value    float64
	Gradient []float64
	// Variables name the entries of X and Gradient, if the problem gives them names.
	Variables []scenario.Variable

	Details  Details
	Warnings []string
}

// A Solution is the best point that a solve found. Its Value is the one that Evaluate gives there,
// but with no penalty for a game on a network, and on a fresh sample if the problem samples.
type Solution struct {
	solvers.Result // whose Multipliers are those of the inequalities alone

	EqualityMultipliers []float64
	// Gains holds what each player of a game could gain by a local best response. It is nil unless
	// the first-order conditions of an equilibrium were met.
	Gains []float64
	// StandardErrors is nil until [Solution.EstimateErrors] gives it one number for each entry of X.
	StandardErrors []float64
	// Variables name the entries of X, if the problem gives them names.
	Variables []scenario.Variable

	// Details may be nil if the point could not be described. The solution stands all the same.
	Details  Details
	Warnings []string
}

// Checks is the outcome of a check.
type Checks struct {
	gradcheck.Table

	// Symmetry says whether a game has a potential. It is nil if that was not tested.
	Symmetry *game.Symmetry
}

// Details are what one kind of problem adds to a result: a [*ScriptDetails], a [*GameDetails],
// an [*IncentiveDetails], or a type of a registered kind.
type Details interface {
	Fields() []Field
}

// A Field is one named part of a result, for a tool that knows nothing of the problem's kind.
// The names are the keys of the command's JSON.
type Field struct {
	Name  string
	Value any // a float64, an int, a string, a slice of those or of such slices, or a []Field
}

// Fields lists the parts of the evaluation, its details included.
func (e *Evaluation) Fields() []Field {
	fields := append([]Field{{"x", e.X}, {"value", e.Value}, {"gradient", e.Gradient}}, fieldsOf(e.Details)...)
	fields = appendByName(fields, "x_by_name", e.X, e.Variables)
	return appendByName(fields, "gradient_by_name", e.Gradient, e.Variables)
}

// Fields lists the parts of the solution, its details included.
func (s *Solution) Fields() []Field {
	fields := []Field{
		{"x", s.X}, {"value", s.Value}, {"status", s.Status.String()}, {"residual", s.Residual},
		{"iterations", s.Iterations}, {"evaluations", s.Evaluations},
	}
	fields = appendVector(fields, "multipliers", s.Multipliers)
	if len(s.Gains) > 0 {
		fields = append(fields, Field{"gains", s.Gains}, Field{"largest_gain", slices.Max(s.Gains)})
	}
	fields = append(fields, fieldsOf(s.Details)...)
	fields = appendVector(fields, "equality_multipliers", s.EqualityMultipliers)
	fields = appendVector(fields, "standard_errors", s.StandardErrors)
	fields = appendByName(fields, "x_by_name", s.X, s.Variables)
	fields = appendByName(fields, "standard_errors_by_name", s.StandardErrors, s.Variables)
	return append(fields, optimaFields(s.Optima)...)
}

// optimaFields lists the distinct optima, their values, and how many runs reached each.
func optimaFields(optima []solvers.Optimum) []Field {
	if len(optima) == 0 {
		return nil
	}
	points, values, runs := make([][]float64, len(optima)), make([]float64, len(optima)), make([]int, len(optima))
	for k, o := range optima {
		points[k], values[k], runs[k] = o.X, o.Value, o.Runs
	}
	return []Field{{"optima", points}, {"optimum_values", values}, {"optimum_runs", runs}}
}

func fieldsOf(d Details) []Field {
	if d == nil {
		return nil
	}
	return d.Fields()
}

// appendVector appends a field unless it is empty.
func appendVector(fields []Field, name string, values []float64) []Field {
	if len(values) == 0 {
		return fields
	}
	return append(fields, Field{name, values})
}

// appendByName appends a field that has the values of each variable, unless there are none.
func appendByName(fields []Field, name string, values []float64, variables []scenario.Variable) []Field {
	if len(values) == 0 || len(variables) == 0 {
		return fields
	}
	parts := make([]Field, len(variables))
	for k, v := range variables {
		if parts[k] = (Field{v.Name, v.Of(values)}); len(v.Shape) == 0 {
			parts[k].Value = values[v.Offset]
		}
	}
	return append(fields, Field{name, parts})
}

// warnUndescribed records a failure to describe the point. It is no error, since the point stands.
func (s *Solution) warnUndescribed(err error) {
	s.Warnings = append(s.Warnings, fmt.Sprint("the result lacks some details: ", err))
}

// newChecks returns the Checks of a table, which may be nil.
func newChecks(results *gradcheck.Table) *Checks {
	if results == nil {
		return nil
	}
	return &Checks{Table: *results}
}

// noteSymmetry says whether a game has a potential. Neither answer is a failure.
func (c *Checks) noteSymmetry(s game.Symmetry, err error) {
	if err != nil {
		c.Notes = append(c.Notes, fmt.Sprintf("Whether the game has a potential could not be tested: %v.", err))
		return
	}
	note := "The game has a potential: the Jacobian of its pseudo-gradient is symmetric here and at the points tried nearby."
	if !s.HasPotential() {
		note = fmt.Sprintf("The game has no potential: the Jacobian of its pseudo-gradient is not symmetric between players %d and %d (asymmetry %.2g).",
			s.Players[0], s.Players[1], s.Asymmetry)
	}
	c.Symmetry, c.Notes = &s, append(c.Notes, note)
}
