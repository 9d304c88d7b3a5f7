package game_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/game/model"
)

func TestRoutesGiveTheSameTrajectory(t *testing.T) {
	for _, policy := range []learn.Policy{learn.Thompson, learn.Greedy, learn.UCB, learn.EpsilonGreedy, learn.Full} {
		s := &learn.Settings{Policy: policy, Loss: 0.1, Dropout: 0.02, Rejoin: 0.2}
		graph := must(learn.Run(t.Context(), world(spiral(), game.Autodiff), s, 3))
		hand := must(learn.Run(t.Context(), world(spiral(), game.Analytic), s, 3))
		near(t, string(policy)+": actions", graph.Actions, hand.Actions, 1e-9)
		near(t, string(policy)+": welfare", graph.Welfare, hand.Welfare, 1e-8)
	}
}

func TestLearningReachesTheConstrainedEquilibrium(t *testing.T) {
	g := randomGames(4)["uneven"]
	g.Stage.Radius = 0.3
	w := &learn.World{Stage: g.Stage, Theta: g.Theta, Payoffs: must(g.Evaluator(game.Analytic)), Curvature: 30}
	run := must(learn.Run(t.Context(), w, &learn.Settings{Policy: learn.Full, Steps: 100_000}, 1))
	e := must(g.Solve(t.Context(), nil, game.Autodiff, nil))
	if slices.Max(e.Multipliers) == 0 {
		t.Fatal("no constraint binds")
	}
	near(t, "the actions", run.Actions, e.X, 1e-4)
	near(t, "the multipliers", run.Multipliers, e.Multipliers, 1e-3)
}

// A change at one end of a path must move each agent, but not before its distance in steps.
func TestChangesTravelOneEdgeAStep(t *testing.T) {
	const agents = 7
	prior := must(belief.Gaussian(list(0), list(1)))
	changes := map[string]func(*learn.World){
		"none":  func(*learn.World) {},
		"home":  func(w *learn.World) { w.Stage.Homes[0] -= 0.5 },
		"prior": func(w *learn.World) { w.Priors[0] = must(belief.Gaussian(list(40), list(1))) },
	}
	for _, route := range []game.Route{game.Autodiff, game.Analytic} {
		for _, best := range []bool{false, true} {
			snapshots := map[string][]learn.Snapshot{}
			for name, change := range changes {
				g := &game.Game{
					Stage: path(3, 0, 1, 2, 3, 4, 5, 6), Theta: list(1),
					Payoff: game.Quadratic{Gain: list(1), Anchor: list(1), Coupling: list(1)},
				}
				w := &learn.World{Stage: g.Stage, Theta: g.Theta, Sensor: must(learn.Readings(1)), Priors: slices.Repeat([]belief.Belief{prior}, agents)}
				change(w)
				w.Payoffs = must(g.Evaluator(route))
				settings := &learn.Settings{Steps: agents, Snapshots: agents + 1, BestResponse: best, Loss: 0.2}
				snapshots[name] = must(learn.Run(t.Context(), w, settings, 1)).Snapshots
			}
			for name, delay := range map[string]int{"home": 0, "prior": 1} {
				for n := range agents {
					arrival := slices.IndexFunc(snapshots[name], func(s learn.Snapshot) bool {
						return s.Actions[n] != snapshots["none"][s.Step].Actions[n]
					})
					if arrival != n+delay {
						t.Errorf("%s, best response %v: a change of %s reached agent %d at step %d", route, best, name, n, arrival)
					}
				}
			}
		}
	}
}

// BenchmarkCoverageStudy makes 50 runs of Thompson sampling, each on homes of its own and
// with the run of Full that it is compared with, but with no long reference runs.
func BenchmarkCoverageStudy(b *testing.B) {
	for _, route := range []game.Route{game.Autodiff, game.Analytic} {
		b.Run(string(route), func(b *testing.B) {
			study := learn.Study{
				World:    func(seed uint64) (*learn.World, error) { return world(scattered(95, seed), route), nil },
				Settings: &learn.Settings{ReferenceSteps: -1}, Runs: 50,
			}
			for b.Loop() {
				must(study.Run(b.Context()))
			}
		})
	}
}

// BenchmarkLearningStep times a step of Thompson sampling with its measures. Setting up a run
// and measuring its end are timed too, shared over 20 steps.
func BenchmarkLearningStep(b *testing.B) {
	const steps = 20
	for _, agents := range []int{100_000, 1_000_000} {
		for _, route := range []game.Route{game.Autodiff, game.Analytic} {
			b.Run(fmt.Sprintf("agents=%d/%s", agents, route), func(b *testing.B) {
				w := world(scattered(agents, 1), route)
				for b.Loop() {
					must(learn.Run(b.Context(), w, &learn.Settings{Steps: steps}, 1))
				}
				b.ReportMetric(b.Elapsed().Seconds()/float64(b.N*steps), "s/step")
			})
		}
	}
}

// BenchmarkPotential times the value and gradient on a triangular lattice of 100,000 agents.
func BenchmarkPotential(b *testing.B) {
	const side = 316
	var homes []float64
	var edges [][2]int
	for n := range side * side {
		row, column := n/side, n%side
		homes = append(homes, 1+23*float64(row)/side, 1+23*float64(column)/side)
		for _, m := range [][2]int{{row, column + 1}, {row + 1, column}, {row + 1, column + 1}} {
			if max(m[0], m[1]) < side {
				edges = append(edges, [2]int{n, m[0]*side + m[1]})
			}
		}
	}
	g := scattered(2, 1)
	g.Stage = &model.Stage{Network: must(model.NewNetwork(side*side, edges)), Dim: 2, Homes: homes, Radius: 0.08}
	g.Penalty = model.Penalty{Rule: model.Hinge, Start: 2}
	for _, route := range []game.Route{game.Autodiff, game.Analytic} {
		b.Run(string(route), func(b *testing.B) {
			potential, grad := must(g.Potential(route)), make([]float64, len(homes))
			for b.Loop() {
				must(potential(grad, homes))
			}
		})
	}
}
