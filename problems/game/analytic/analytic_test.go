package analytic_test

import (
	"fmt"
	"math"
	"os/exec"
	"regexp"
	"testing"

	"gonum.org/v1/gonum/diff/fd"

	"github.com/gradus-go/gradus/problems/game/analytic"
	"github.com/gradus-go/gradus/problems/game/model"
)

// The payoffs' gradients are set against autodiff and differences in package game.

func TestForceIsThePenaltysSlope(t *testing.T) {
	for rule := range model.Rule(3) {
		for _, g := range []float64{-2, -0.1, 0.3} {
			slope := fd.Derivative(func(g float64) float64 {
				penalty, _ := analytic.Penalty(rule, g, 1.5)
				return penalty
			}, g, &fd.Settings{Formula: fd.Central})
			if _, force := analytic.Penalty(rule, g, 1.5); math.Abs(force-slope) > 1e-8 {
				t.Errorf("%v at g = %v: the force is %v and the slope %v", rule, g, force, slope)
			}
		}
	}
}

func TestSharesNoCodeWithTheGraph(t *testing.T) {
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	if found := regexp.MustCompile(`gorgonia.*|gradus/(graph|ops|internal/kernel|internal/fuse).*`).Find(imports); found != nil {
		t.Errorf("the hand-derived route imports %s", found)
	}
}

// With f₁ = −(x₁ − 1)² − (x₁ − x₂)² and f₂ = −(x₂ + 1)² − (x₁ − x₂)², the equilibrium is ±1/3.
func ExampleEquilibrium() {
	network, _ := model.NewNetwork(2, [][2]int{{0, 1}})
	stage := &model.Stage{Network: network, Dim: 1, Homes: []float64{1, -1}, Radius: 10}
	x, _ := analytic.Equilibrium(stage, model.Quadratic{Gain: []float64{0}, Anchor: []float64{1}, Coupling: []float64{1}}, []float64{0})
	fmt.Printf("%.6f\n", x)
	// Output: [0.333333 -0.333333]
}
