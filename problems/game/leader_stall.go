package game

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/solvers"
)

// A stallWatch notices when a minimiser has ceased to make progress, and what it has met since.
type stallWatch struct {
	first, value, residual float64 // the first loss, and the loss and the residual at the last progress
	idle                   int     // evaluations since then
	patience               int

	lowest []float64 // the point with the least loss of all that were evaluated
	least  float64

	u, grad []float64 // of the last evaluation
	loss    float64
	jumped  bool
	failure error
}

// step takes in an iterate. It is progress if it halves the residual, or adds noticeably to the gain.
func (w *stallWatch) step(p solvers.Progress) {
	const noticeable = 1e-3
	if p.Iteration == 0 {
		w.first = p.Value
	}
	if p.Residual < w.residual/2 || w.value-p.Value > noticeable*(w.first-p.Value) {
		w.value, w.residual, w.idle, w.jumped, w.failure = p.Value, min(w.residual, p.Residual), 0, false, nil
	}
}

// evaluated takes in an evaluation. A change in the loss that is far more than the slope at either end explains is a jump.
func (w *stallWatch) evaluated(u, grad []float64, loss float64, err error) {
	w.idle++
	if err != nil && !errors.Is(err, context.Canceled) {
		w.failure = err
	}
	if err != nil || grad == nil {
		return
	}
	if loss < w.least {
		w.lowest, w.least = slices.Clone(u), loss
	}
	if w.u != nil {
		const margin = 10
		explained := max(floats.Norm(grad, 2), floats.Norm(w.grad, 2)) * floats.Distance(u, w.u, 2)
		w.jumped = w.jumped || math.Abs(loss-w.loss) > margin*explained+sameValue*math.Abs(loss)
	}
	w.u, w.grad, w.loss = append(w.u[:0], u...), append(w.grad[:0], grad...), loss
}

// The evaluations without progress that end a stage.
const (
	smoothPatience = 300 // a few times what L-BFGS takes to halve the residual
	jumpPatience   = 60
	kinkPatience   = 25 // with no smoothing: the run has then met a kink, and smoothing again is quicker
)

func (w *stallWatch) stalled() bool { return w.idle > w.patience || w.jumped && w.idle > jumpPatience }

func (w *stallWatch) diagnosis(residual float64) error {
	switch {
	case w.jumped:
		return errAtJump
	case w.failure != nil:
		return fmt.Errorf("%w: the best payments are next to others at which the value fails: %w", solvers.ErrNotConverged, w.failure)
	}
	return fmt.Errorf("%w: the steps stalled with the residual %.3g: loosen the tolerance, or try more starts", solvers.ErrNotConverged, residual)
}
