package game_test

import (
	"testing"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/game"
)

// chainOfFour has the payoffs −(xₙ − hₙ)² − Σₘ (xₙ − xₘ)² on a path, within a radius that never binds.
func chainOfFour() *game.Game {
	return &game.Game{Stage: path(50, 1.3, -0.7, 0.45, 2.1), Payoff: game.Quadratic{Gain: list(0), Anchor: list(1), Coupling: list(1)}, Theta: list(0)}
}

func wantKind(t *testing.T, table *gradcheck.Table, kind gradcheck.Kind) {
	t.Helper()
	if r := table.Worst().Report; r.Explanation == nil || r.Diagnosis.Kind != kind {
		t.Errorf("want %s, got %s: %v", kind, r.Diagnosis.Kind, r)
	}
}

func TestAGradientThatKeepsOneNeighbour(t *testing.T) {
	g, x := chainOfFour(), list(0.3141593, 0.9265359, -0.5897932, 0.2384626)
	claim := func(grad, x []float64) error {
		for n, v := range x {
			for _, m := range []int{n - 1, n + 1} {
				if 0 <= m && m < len(x) {
					grad[n] = -2*(v-g.Stage.Homes[n]) - 2*(v-x[m]) // where the second term should be added
				}
			}
		}
		return nil
	}
	claimed := make([]float64, len(x))
	_ = claim(claimed, x)
	wantKind(t, must(g.CheckAll(t.Context(), x, &gradcheck.Request{Claimed: claimed, Claim: claim})), gradcheck.Overwritten)
}

func TestALeaderWhoTakesTheEquilibriumAsGiven(t *testing.T) {
	const paid = 0.3
	l, rates := &game.Leader{Game: chainOfFour(), Cost: game.PaymentCost{Paid: paid}}, list(0.3141593, 0.9265359, -0.5897932, 0.2384626)
	// The agents move by the d that solves 2d + 2Ld = rates, for the path's Laplacian L.
	moved := make([]float64, len(rates))
	for range 200 {
		for n := range moved {
			sum, terms := rates[n]/2, 1.0
			for _, m := range []int{n - 1, n + 1} {
				if 0 <= m && m < len(moved) {
					sum, terms = sum+moved[m], terms+1
				}
			}
			moved[n] = sum / terms
		}
	}
	for n := range moved {
		moved[n] *= -paid
	}
	wantKind(t, must(l.CheckAll(t.Context(), rates, &gradcheck.Request{Claimed: moved})), gradcheck.HeldConstant)
}
