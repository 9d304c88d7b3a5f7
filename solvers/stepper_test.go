package solvers_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/solvers"
)

// gradientPlay is the step w ← w − rate·T(w).
type gradientPlay struct{ rate float64 }

func (g gradientPlay) Begin(problem solvers.Inequality) func(w []float64) error {
	return func(w []float64) error {
		t := make([]float64, len(w))
		err := problem.Operator(t, w)
		floats.AddScaled(w, -g.rate, t)
		return err
	}
}

func TestGameStepperOfAUser(t *testing.T) {
	duopoly := solvers.Game{
		Gradient: func(dst, x []float64) error {
			dst[0], dst[1] = 2*x[0]+x[1]-10, x[0]+2*x[1]-10
			return nil
		},
		Constraints: &solvers.Constraints{
			Count:    1,
			Values:   func(dst, x []float64) error { dst[0] = x[0] + x[1] - 4; return nil },
			Gradient: func(dst, _, lambda []float64) error { dst[0], dst[1] = lambda[0], lambda[0]; return nil },
		},
	}
	r, err := solvers.Equilibrium(t.Context(), duopoly, []float64{0, 1}, &solvers.Settings{GameStepper: gradientPlay{0.2}})
	if err != nil || !floats.EqualApprox(append(r.X, r.Multipliers...), []float64{2, 2, 4}, 1e-8) {
		t.Errorf("got %+v, %v", r, err)
	}
	if _, err := solvers.Equilibrium(t.Context(), duopoly, []float64{0, 1}, &solvers.Settings{GameStepper: gradientPlay{}}); err == nil {
		t.Error("a method that stands still converged")
	}
}

func TestLocalNewtonStaysAtAnUnstableEquilibrium(t *testing.T) {
	// Each player's best response is tanh(2·other), so play leaves the equilibrium at 0.
	game := solvers.Game{Gradient: func(dst, x []float64) error {
		dst[0], dst[1] = x[0]-math.Tanh(2*x[1]), x[1]-math.Tanh(2*x[0])
		return nil
	}}
	for method, atZero := range map[solvers.GameMethod]bool{solvers.Newton: false, solvers.LocalNewton: true} {
		r, err := solvers.Equilibrium(t.Context(), game, []float64{0.1, 0.05}, &solvers.Settings{GameMethod: method})
		if err != nil || (math.Abs(r.X[0]) < 1e-9) != atZero {
			t.Errorf("method %d: got %+v, %v", method, r, err)
		}
	}
}
