package ops

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/dense"
)

// The derivative of Eigh at repeated eigenvalues, in the terms of eigensystem.VJP.
//
// For a smooth function of the matrix, Kᵢⱼ − Kⱼᵢ = 2(λⱼ − λᵢ)·Mᵢⱼ holds everywhere. So at a tie Mᵢⱼ
// follows by l'Hôpital's rule, from the slope of K as the eigenvalues part along λₖ + t·k. The
// cotangent is an expression in the eigenvalues, and that slope is its JVP.
//
// The gradient V·M·Vᵀ exists only if it is the same for every choice of the tied eigenvectors. That is
// tested with a second choice V·Q, for which K must again be symmetric among the tied pairs, and the
// cotangents of the eigenvalues must be the diagonal of Qᵀ·M·Q.

const (
	// tieGap is the relative gap between eigenvalues below which the limit is more accurate than the quotient.
	tieGap = 1e-8

	// symmetryTolerance is the relative difference between cotangents that is put down to a gap that small.
	symmetryTolerance = 1e-6
)

var (
	errNoGradient = errors.New("eigenvalues repeat, and the result has no derivative there: " +
		"it tells them apart, or depends on the choice of their eigenvectors (take values and vectors from one call)")
	errHigherDerivative = errors.New("eigenvalues repeat, and there the eigenvectors have only a first derivative, " +
		"which needs a second derivative of everything that uses them")
)

// tieWidth returns the gap within which two of the eigenvalues count as one.
func tieWidth(values []float64, i, j int) float64 {
	n := len(values)
	roundoff := 4 * float64(n) * dense.Epsilon * max(math.Abs(values[0]), math.Abs(values[n-1]))
	return roundoff + tieGap*max(math.Abs(values[i]), math.Abs(values[j]))
}

func areTied(values []float64, i, j int) bool {
	return math.Abs(values[i]-values[j]) <= tieWidth(values, i, j)
}

// repeatedPairs takes a row of eigenvalues, and gives the matrix that is 1 where two are tied.
type repeatedPairs struct{ heldConstant }

func (repeatedPairs) String() string { return "Eigh" }

func (repeatedPairs) Shape(args []graph.Shape) (graph.Shape, error) {
	n := columnsOf(args[0])
	return append(batchOf(args[0]), n, n), nil
}

func (repeatedPairs) Kernel(args []graph.Shape) graph.Kernel {
	n := columnsOf(args[0])
	return eachMatrix(batchOf(args[0]), func(dst []float64, args [][]float64) error {
		clear(dst)
		for k := range dst {
			if areTied(args[0], k/n, k%n) {
				dst[k] = 1
			}
		}
		return nil
	})
}

// repeatedLimit returns Mᵢⱼ for the tied pairs, and zeros elsewhere.
func repeatedLimit(projected, both, tied *graph.Expr, usesVectors bool) *graph.Expr {
	values, v := splitEigensystem(both)
	n := columnsOf(v.Shape())
	x := graph.Var("eigensystem", both.Shape()...)
	twins := sameEigensystems(projected, both)
	moved := graph.Substitute([]*graph.Expr{projected}, twins, slices.Repeat([]*graph.Expr{x}, len(twins)))[0]
	at := func(e, point *graph.Expr) *graph.Expr {
		return graph.Substitute([]*graph.Expr{e}, []*graph.Expr{x}, []*graph.Expr{point})[0]
	}
	op := tiedLimit{usesVectors: usesVectors}
	parting := at(graph.JVP(moved, x, Concat(-2, Broadcast(ascending(n), values.Shape()...), zerosLike(v))), both)
	if parting.Err() != nil {
		op.lacksSlopes, parting = true, zerosLike(both)
	}
	if !usesVectors {
		return graph.Apply(op, values, projected, parting)
	}
	q := rotationWithin(tied)
	return graph.Apply(op, values, projected, parting, q, at(moved, Concat(-2, values, MatMul(v, q))))
}

// rotationWithin returns an orthogonal matrix that mixes only tied pairs. It is the Cayley transform of
// an antisymmetric matrix with no pattern that a function could share.
func rotationWithin(tied *graph.Expr) *graph.Expr {
	n := columnsOf(tied.Shape())
	upper := Triu(Add(graph.Scalar(2), Sin(Square(Reshape(ascending(n*n), n, n)))), 1)
	skew := keepIf(tied, Scale(Sub(upper, adjoint(upper)), 0.1))
	return Solve(Sub(identityMatrix(n), skew), Add(identityMatrix(n), skew))
}

// sameEigensystems returns both, and the other expressions below g that decompose the same matrix.
// They move together, or the slope would miss what depends on the eigenvalues of a second call.
func sameEigensystems(g, both *graph.Expr) []*graph.Expr {
	found, seen := []*graph.Expr{both}, map[*graph.Expr]bool{both: true}
	for pending := []*graph.Expr{g}; len(pending) > 0; {
		e := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[e] || e.IsConst() {
			continue
		}
		seen[e] = true
		if _, ok := e.Op().(eigensystem); ok && e.Args()[0] == both.Args()[0] {
			found = append(found, e)
		}
		pending = append(pending, e.Args()...)
	}
	return found
}

// tiedLimit takes the eigenvalues, the cotangent in the eigenbasis, and its slope as the eigenvalues
// part. If the eigenvectors are used, Q and the cotangent for V·Q follow.
type tiedLimit struct{ usesVectors, lacksSlopes bool }

func (tiedLimit) String() string                                { return "Eigh" }
func (tiedLimit) Shape(args []graph.Shape) (graph.Shape, error) { return repeatedPairs{}.Shape(args) }
func (tiedLimit) TakesBatches()                                 {}

func (t tiedLimit) Kernel(args []graph.Shape) graph.Kernel {
	n := columnsOf(args[0])
	return eachMatrix(batchOf(args[0]), func(dst []float64, args [][]float64) error {
		clear(dst)
		for first, end := 0, 1; first < n; first, end = end, end+1 {
			for end < n && areTied(args[0], end-1, end) {
				end++
			}
			if end-first > 1 {
				if err := t.cluster(dst, args, first, end); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// cluster fills in the limits for the run of tied eigenvalues first ≤ i < end, and checks them.
func (t tiedLimit) cluster(limits []float64, args [][]float64, first, end int) error {
	values, n := args[0], len(args[0])
	largest := func(x []float64) float64 { return floats.Norm(x, math.Inf(1)) }
	gValues, k, parting := args[1][:n], args[1][n:], args[2][n:]
	width := 4 * float64(end-first) * tieWidth(values, first, end-1)
	valueTolerance := symmetryTolerance*largest(gValues[first:end]) + width*largest(args[2][:n])
	if !t.usesVectors {
		if floats.Max(gValues[first:end])-floats.Min(gValues[first:end]) > valueTolerance {
			return errNoGradient
		}
		return nil
	}
	if t.lacksSlopes {
		return errHigherDerivative
	}
	q, turnedValues, turnedK := args[3], args[4][:n], args[4][n:]
	kTolerance := symmetryTolerance*largest(k) + width*largest(parting)
	for i := first; i < end; i++ {
		for j := i + 1; j < end && areTied(values, i, j); j++ {
			skew := func(m []float64) float64 { return m[i*n+j] - m[j*n+i] }
			if max(math.Abs(skew(k)), math.Abs(skew(turnedK))) > kTolerance {
				return errNoGradient
			}
			limits[i*n+j] = skew(parting) / float64(2*(j-i))
			limits[j*n+i] = limits[i*n+j]
		}
	}
	valueTolerance += symmetryTolerance*largest(limits) + float64(n)*dense.Epsilon*(largest(gValues)+largest(parting))
	for i := first; i < end; i++ {
		diagonal := 0.0 // of Qᵀ·M·Q
		for a := first; a < end; a++ {
			diagonal += q[a*n+i] * gValues[a] * q[a*n+i]
			for b := first; b < end; b++ {
				diagonal += q[a*n+i] * limits[a*n+b] * q[b*n+i]
			}
		}
		if math.Abs(diagonal-turnedValues[i]) > valueTolerance {
			return errNoGradient
		}
	}
	return nil
}

// VJP is zero away from ties. At a tie the limit has a derivative that is not known here.
func (t tiedLimit) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	out := allZeros(args)
	if t.usesVectors {
		out[0] = graph.Apply(refuseTies{}, args[0], g)
	}
	return out
}

// refuseTies gives zeros like the eigenvalues that are its first argument, and fails if any are tied.
// So does its derivative in the cotangent that is its second.
type refuseTies struct{}

func (refuseTies) String() string                                { return "Eigh" }
func (refuseTies) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }
func (refuseTies) TakesBatches()                                 {}

func (refuseTies) Kernel(args []graph.Shape) graph.Kernel {
	return eachMatrix(batchOf(args[0]), func(dst []float64, args [][]float64) error {
		clear(dst)
		for i := 1; i < len(dst); i++ {
			if areTied(args[0], i-1, i) {
				return errHigherDerivative
			}
		}
		return nil
	})
}

func (refuseTies) VJP(_, zeros *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{zeros, Broadcast(zeros, args[1].Shape()...)}
}
