package activeset

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
)

// gmres is the restarted method of Saad and Schultz. It serves matrices whose factors fill in, as
// those of a random network do, and which are most often well conditioned.
type gmres struct {
	maxSteps int
	basis    [][]float64
}

// restartLength is the most vectors in the basis. A longer one takes fewer steps, each of which costs more.
const restartLength = 40

// newGMRES returns a solver that gives up once it has cost as much as a factorisation
// of the given work, or nil if that leaves it too few steps to be worth trying.
func newGMRES(order, entries int, factorWork float64) *gmres {
	const leastSteps, mostSteps = 100, 5000
	const entryCost = 2 // in multiplications, since an entry is reached through two indices
	steps := factorWork / float64(entryCost*entries+restartLength*order)
	if steps < leastSteps {
		return nil
	}
	g := &gmres{maxSteps: int(min(steps, mostSteps)), basis: make([][]float64, restartLength+1)}
	for k := range g.basis {
		g.basis[k] = make([]float64, order)
	}
	return g
}

// solve improves x until ‖b − A·x‖ ≤ tolerance·‖b‖ or rounding stops it, and reports whether it got there.
func (g *gmres) solve(ctx context.Context, multiply func(dst, x []float64), x, b []float64, tolerance float64) bool {
	const roundingResidual = 1e-12 // a residual that stalls below this is rounding error
	length, previous := floats.Norm(b, 2), math.Inf(1)
	for steps := 0; ctx.Err() == nil; {
		multiply(g.basis[0], x)
		residual := floats.Norm(floats.SubTo(g.basis[0], b, g.basis[0]), 2)
		if residual <= tolerance*length || residual <= roundingResidual*length && residual > previous/2 {
			return true
		}
		if steps >= g.maxSteps || !(residual < previous) {
			break
		}
		previous = residual
		steps += g.cycle(multiply, x, residual, tolerance*length/2)
	}
	return false
}

// cycle minimises the residual over the Krylov space of basis[0], whose norm is given, and returns the
// steps that it took. Givens rotations keep the Hessenberg matrix of Arnoldi's process triangular.
func (g *gmres) cycle(multiply func(dst, x []float64), x []float64, norm, target float64) (steps int) {
	var (
		columns        [restartLength][restartLength + 1]float64
		cosines, sines [restartLength]float64
		rhs            = [restartLength + 1]float64{norm}
	)
	for k := 0; k < restartLength && norm > 0 && math.Abs(rhs[k]) > target; k++ {
		floats.Scale(1/norm, g.basis[k])
		next, h := g.basis[k+1], &columns[k]
		multiply(next, g.basis[k])
		for i, v := range g.basis[:k+1] {
			h[i] = floats.Dot(next, v)
			floats.AddScaled(next, -h[i], v)
		}
		norm = math.Sqrt(floats.Dot(next, next))
		for i := range k {
			h[i], h[i+1] = cosines[i]*h[i]+sines[i]*h[i+1], cosines[i]*h[i+1]-sines[i]*h[i]
		}
		pivot := math.Hypot(h[k], norm)
		if pivot == 0 {
			break
		}
		cosines[k], sines[k], h[k] = h[k]/pivot, norm/pivot, pivot
		rhs[k], rhs[k+1] = cosines[k]*rhs[k], -sines[k]*rhs[k]
		steps++
	}
	for k := steps - 1; k >= 0; k-- {
		coefficient := rhs[k] / columns[k][k]
		floats.AddScaled(rhs[:k], -coefficient, columns[k][:k])
		floats.AddScaled(x, coefficient, g.basis[k])
	}
	return steps
}
