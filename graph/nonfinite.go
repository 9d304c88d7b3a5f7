package graph

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/gradus-go/gradus/internal/kernel"
)

// A NonFiniteError reports a NaN or infinite output. Its message names the op at which the value
// first arose. That takes a second, unfused run, which waits until the message is asked for, so a
// line search that steps out of a function's domain pays nothing.
type NonFiniteError struct {
	message func() string
}

func (e *NonFiniteError) Error() string {
	if e.message == nil {
		return "the result is not finite"
	}
	return e.message()
}

func notFinite(values []float64) bool { return !kernel.Finite(values) }

// nonFinite returns the error for the first output of the last run that is not finite.
func (p *Program) nonFinite() *NonFiniteError {
	output := slices.IndexFunc(p.plan.Outputs, notFinite)
	values := map[*Expr][]float64{}
	for i, x := range p.inputs {
		values[x] = slices.Clone(p.plan.Inputs[i])
	}
	found := firstNonFinite(p.plan.Outputs[output])
	return &NonFiniteError{sync.OnceValue(func() string {
		if err := evaluate(p.order, values); err != nil {
			return fmt.Sprintf("the result holds %v, and its source is unknown: %v", found, err)
		}
		e := culprit(p.outputs[output], values)
		if e.op == nil {
			return fmt.Sprintf("%s: the result holds %v, because %v holds %v",
				e.where(), found, e, firstNonFinite(values[e]))
		}
		return fmt.Sprintf("%s: the result holds %v, because %v produced %v",
			e.where(), found, e.op, firstNonFinite(values[e]))
	})}
}

// evaluate adds the value of every expression to those of the variables.
func evaluate(order []*Expr, values map[*Expr][]float64) error {
	if err := checkMemory("tracing it", order); err != nil {
		return err
	}
	for _, e := range order {
		if e.op == nil {
			if !e.varies {
				values[e] = e.data
			}
			continue
		}
		args := make([][]float64, len(e.args))
		for i, a := range e.args {
			args[i] = values[a]
		}
		values[e] = make([]float64, e.shape.Size())
		k, _ := e.kernel(make([]any, len(args)))
		if err := k(values[e], args); err != nil {
			return err
		}
	}
	return nil
}

// culprit follows non-finite values back from e to where they began. A NaN is followed in
// preference to an infinity, which may be a deliberate mask.
func culprit(e *Expr, values map[*Expr][]float64) *Expr {
	for {
		next := slices.IndexFunc(e.args, func(a *Expr) bool { return slices.ContainsFunc(values[a], math.IsNaN) })
		if next < 0 {
			next = slices.IndexFunc(e.args, func(a *Expr) bool { return a.varies && !kernel.Finite(values[a]) })
		}
		if next < 0 {
			return e
		}
		e = e.args[next]
	}
}

func firstNonFinite(values []float64) float64 {
	for _, v := range values {
		if math.IsNaN(v - v) {
			return v
		}
	}
	return math.NaN()
}
