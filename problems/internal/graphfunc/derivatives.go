package graphfunc

import (
	"errors"
	"math"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops/structure"
	"github.com/gradus-go/gradus/solvers"
)

// A derivativePlan holds the patterns of a program's Jacobian and of its Lagrangian's Hessian.
type derivativePlan struct {
	jacobian, hessian                *structure.Jacobian // the first is nil if there are no constraints
	constraints, weight, multipliers *graph.Expr
}

// planDerivatives takes the constraints g as one vector, which is nil if there are none.
func planDerivatives(objective, g, x *graph.Expr) (*derivativePlan, error) {
	p := &derivativePlan{constraints: g, weight: graph.Var("weight"), multipliers: graph.Var("multipliers", 0)}
	terms, cotangents := []*graph.Expr{objective}, []*graph.Expr{p.weight}
	if g != nil {
		p.multipliers = graph.Var("multipliers", g.Size())
		terms, cotangents = append(terms, g), append(cotangents, p.multipliers)
	}
	gradient := graph.VJP(terms, cotangents, []*graph.Expr{x})[0]
	if err := gradient.Err(); err != nil {
		return nil, err
	}
	if g != nil {
		p.jacobian = structure.PlanJacobian(g, x, false)
	}
	p.hessian = structure.PlanJacobian(gradient, x, true)
	return p, nil
}

// passes returns about how many passes through the graph evaluate both matrices.
func (p *derivativePlan) passes() int {
	if p.jacobian == nil {
		return p.hessian.Passes()
	}
	return p.hessian.Passes() + p.jacobian.Passes()
}

func (p *derivativePlan) compile() (d *solvers.Derivatives, err error) {
	d = new(solvers.Derivatives)
	var jacobian, hessian func(dst []float64, at ...[]float64) error
	if p.jacobian != nil {
		if d.JacobianRows, d.JacobianCols, jacobian, err = p.jacobian.Compile(); err != nil {
			return nil, err
		}
		d.Jacobian = func(dst, x []float64) error { return jacobian(dst, x) }
	}
	if d.HessianRows, d.HessianCols, hessian, err = p.hessian.Compile(p.weight, p.multipliers); err != nil {
		return nil, err
	}
	d.Hessian = func(dst, x []float64, weight float64, lambda []float64) error {
		err := hessian(dst, x, []float64{weight}, lambda)
		if !errors.As(err, new(*graph.NonFiniteError)) {
			return err
		}
		// A function such as |x|^1.5 has a slope where it has no curvature. A step can do without that entry.
		for k, v := range dst {
			if math.IsNaN(v) || math.IsInf(v, 0) {
				dst[k] = 0
			}
		}
		return nil
	}
	return d, nil
}
