package ops

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/dense"
	"github.com/gradus-go/gradus/internal/fuse"
)

// Eigh returns the eigenvalues of each symmetric matrix in ascending order, and their unit
// eigenvectors as columns. The largest element of each vector is positive. It reads only the lower
// triangle, so the gradient above the diagonal is zero.
//
// Where eigenvalues repeat, a result has a gradient if it treats them alike and does not depend on
// the choice of their eigenvectors, as V·f(Λ)·Vᵀ does. Any other gradient there is an error, and so is
// a second derivative through the eigenvectors.
func Eigh(a *graph.Expr) (values, vectors *graph.Expr) {
	if bad := checkSquare("Eigh", a); bad != nil {
		return bad, bad
	}
	both := graph.Apply(eigensystem{}, a)
	row, vectors := splitEigensystem(both)
	return Index(row, -2, 0), vectors
}

// eigensystem gives the eigenvalues as a row on top of the eigenvectors.
type eigensystem struct{}

func splitEigensystem(both *graph.Expr) (row, vectors *graph.Expr) {
	if bad := failed(both); bad != nil {
		return bad, bad
	}
	return Slice(both, -2, 0, 1), Slice(both, -2, 1, 1+columnsOf(both.Shape()))
}

func (eigensystem) String() string                                { return "Eigh" }
func (eigensystem) Shape(args []graph.Shape) (graph.Shape, error) { return luFactors{}.Shape(args) }
func (eigensystem) TakesBatches()                                 {}

func (eigensystem) Kernel(args []graph.Shape) graph.Kernel {
	var w dense.Workspace
	n := columnsOf(args[0])
	return eachMatrix(batchOf(args[0]), func(dst []float64, args [][]float64) error {
		return w.Eigh(dst[:n], dst[n:], args[0], n)
	})
}

// VJP gives V·M·Vᵀ, where M has the cotangents of the eigenvalues λ on its diagonal, and elsewhere
//
//	Mᵢⱼ = (Kᵢⱼ − Kⱼᵢ) / 2(λⱼ − λᵢ),  K = Vᵀ·V̄.
//
// Where λᵢ = λⱼ that is 0/0, and repeatedLimit supplies the limit.
func (eigensystem) VJP(g, both *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	if both.Size() == 0 {
		return allZeros(args)
	}
	values, v := splitEigensystem(both)
	usesVectors := !onlyFirstRow(g)
	projected := inEigenbasis(g, both)
	gValues, k := splitEigensystem(projected)
	tied := graph.Apply(repeatedPairs{}, values)
	m := Add(keepIf(identityMatrix(columnsOf(v.Shape())), gValues), repeatedLimit(projected, both, tied, usesVectors))
	if usesVectors {
		gaps := Where(tied, graph.Scalar(1), Scale(Sub(values, adjoint(values)), 2))
		m = Add(m, Where(tied, graph.Scalar(0), Div(Sub(k, adjoint(k)), gaps)))
	}
	return []*graph.Expr{lowerCotangent(MatMul(MatMul(v, m), adjoint(v)))}
}

// inEigenbasis returns the cotangent of an eigensystem with K = Vᵀ·V̄ in the place of V̄.
func inEigenbasis(g, both *graph.Expr) *graph.Expr {
	if onlyFirstRow(g) {
		return g
	}
	gValues, gVectors := splitEigensystem(g)
	_, v := splitEigensystem(both)
	return Concat(-2, gValues, MatMul(adjoint(v), gVectors))
}

// onlyFirstRow reports whether g is built as a sum of first rows padded with zeros.
func onlyFirstRow(g *graph.Expr) bool {
	if isSum(g) {
		return !slices.ContainsFunc(g.Args(), func(term *graph.Expr) bool { return !onlyFirstRow(term) })
	}
	form := formOf(g)
	first, consecutive := form.Index.First()
	alongRows := form.Kind == fuse.Scatter && form.Axis == len(g.Shape())-2
	return alongRows && consecutive && first == 0 && form.Index.Len() == 1
}
