package game

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/solvers"
)

// each visits the entries of the Jacobian, always in the same order.
func (j *jacobian) each(visit func(row, column int, value float64)) {
	dim, network := j.Stage.Dim, j.Stage.Network
	for n := range network.Agents() {
		for entry := range dim * dim {
			i, k := entry/dim, entry%dim
			visit(n*dim+i, n*dim+k, j.own[i][n*dim+k])
			for a, end := network.Arcs(n); a < end; a++ {
				visit(n*dim+i, network.Neighbours()[a]*dim+k, j.cross[i][a*dim+k])
			}
		}
	}
}

// sparseDerivatives returns the derivatives of the negated potential and of each edge's smoothProximity. If
// symmetric is false, their Hessian holds both triangles of the Jacobian of F + Jgᵀλ, which needs no potential.
func (g *Game) sparseDerivatives(symmetric bool) (*solvers.Derivatives, error) {
	j, err := g.jacobian()
	if err != nil {
		return nil, err
	}
	x := graph.Var("x", g.Stage.Network.Agents(), g.Stage.Dim)
	ofEdges, err := graphfunc.ConstraintDerivatives(graphfunc.Flatten([]*graph.Expr{smoothProximity(g.edges(x))}), x)
	if err != nil {
		return nil, err
	}
	d := *ofEdges
	add := func(row, column int) {
		d.HessianRows, d.HessianCols = append(d.HessianRows, row), append(d.HessianCols, column)
	}
	var mirrored []int
	for k, row := range ofEdges.HessianRows {
		if column := ofEdges.HessianCols[k]; !symmetric && row != column {
			add(column, row)
			mirrored = append(mirrored, k)
		}
	}
	j.each(func(row, column int, _ float64) {
		if !symmetric || column <= row {
			add(row, column)
		}
	})
	d.Hessian = func(dst, x []float64, weight float64, lambda []float64) error {
		next := len(ofEdges.HessianRows)
		if err := ofEdges.Hessian(dst[:next], x, 0, lambda); err != nil {
			return err
		}
		for _, k := range mirrored {
			dst[next], next = dst[k], next+1
		}
		err := j.update(x)
		j.each(func(row, column int, value float64) {
			if !symmetric || column <= row {
				dst[next], next = -weight*value, next+1
			}
		})
		return err
	}
	return &d, nil
}

// sparseJacobian returns the Jacobian of the game's first-order conditions.
func (g *Game) sparseJacobian() (*solvers.GameJacobian, error) {
	d, err := g.sparseDerivatives(false)
	if err != nil {
		return nil, err
	}
	multipliers := slices.Clone(d.JacobianRows)
	for k := range multipliers {
		multipliers[k] += len(g.Stage.Homes)
	}
	return &solvers.GameJacobian{
		Rows: slices.Concat(d.HessianRows, d.JacobianCols, multipliers),
		Cols: slices.Concat(d.HessianCols, multipliers, d.JacobianCols),
		Values: func(dst, x, lambda []float64) error {
			hessian, rest := dst[:len(d.HessianRows)], dst[len(d.HessianRows):]
			transposed, negated := rest[:len(multipliers)], rest[len(multipliers):]
			if err := d.Jacobian(transposed, x); err != nil {
				return err
			}
			floats.ScaleTo(negated, -1, transposed)
			return d.Hessian(hessian, x, 1, lambda)
		},
	}, nil
}
