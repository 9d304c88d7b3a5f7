package task_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/task"
)

// solveGame returns the certified equilibrium of a script in testdata/games.
func solveGame(t *testing.T, name string, overrides ...string) *task.Solution {
	t.Helper()
	problem, err := task.Load(task.Spec{File: "testdata/games/" + name + ".star", Overrides: overrides})
	if err != nil {
		t.Fatal(err)
	}
	s, err := problem.Solve(t.Context(), problem.Start(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if gain := slices.Max(s.Gains); gain > 1e-6 {
		t.Errorf("a player can gain %g", gain)
	}
	return s
}

func TestGamesWithKnownEquilibria(t *testing.T) {
	// With S the total, an unconstrained user of the switch has (S − x)/S² = 1, and S = 0.3 + 9x.
	user := (2.6 + math.Sqrt(2.6*2.6+4*81*0.21)) / 162
	for name, want := range map[string][]float64{
		"market":    {60, 40, 0},
		"weighted":  {2.0 / 3, 1.0 / 3},
		"switching": append([]float64{0.3}, slices.Repeat([]float64{user}, 9)...),
	} {
		t.Run(name, func(t *testing.T) {
			if s := solveGame(t, name); !floats.EqualApprox(s.X, want, 1e-8) {
				t.Errorf("x = %v, want %v", s.X, want)
			}
		})
	}
}

func TestOwnConstraintsBindTheirPlayersAlone(t *testing.T) {
	x := solveGame(t, "own-constraints").X
	if x[0] < 0.5-1e-8 || x[0] > 2.0/3+1e-8 || !floats.EqualApprox(x[1:], []float64{1 - x[0], 1.5 * x[0]}, 1e-8) {
		t.Errorf("x = %v, want (t, 1 − t, 1.5t) with t from 1/2 to 2/3", x)
	}
	if s := solveGame(t, "three-blocks"); len(s.Multipliers) != 4 {
		t.Errorf("multipliers = %v, want four", s.Multipliers)
	}
}

func TestEconomy(t *testing.T) {
	s := solveGame(t, "economy")
	prices := s.X[21:]
	if math.Abs(floats.Sum(prices)-1) > 1e-9 || len(s.Multipliers) != 7 || len(s.EqualityMultipliers) != 1 {
		t.Errorf("prices %v, multipliers %v and %v", prices, s.Multipliers, s.EqualityMultipliers)
	}
	for firm := range 2 { // It produces along the prices, as much as its ball allows.
		want := floats.ScaleTo(make([]float64, 3), math.Sqrt(10*float64(firm+1))/floats.Norm(prices, 2), prices)
		if got := s.X[3*firm : 3*firm+3]; !floats.EqualApprox(got, want, 1e-8) {
			t.Errorf("firm %d produces %v, want %v", firm, got, want)
		}
	}
}

func TestCournotWithManyFirms(t *testing.T) {
	const n = 2000
	s := solveGame(t, "cournot", "n=2000")
	if math.Abs(floats.Sum(s.X)/n-0.8) > 1e-9 {
		t.Errorf("the output is %g, want the cap", floats.Sum(s.X))
	}
	for i, x := range s.X {
		if want := max(0, (10-5*0.8-s.Multipliers[0]-1-4*float64(i)/n)/(1+5.0/n)); math.Abs(x-want) > 1e-8 {
			t.Fatalf("firm %d produces %g, want %g", i, x, want)
		}
	}
}

func TestChargingLevelsEachCarsMarginalCost(t *testing.T) {
	const n, hours = 60, 24
	s, load := solveGame(t, "charging", "n=60"), make([]float64, hours)
	for k, x := range s.X {
		load[k%hours] += x / n
	}
	for k, x := range s.X {
		hour := k % hours
		price := 0.1 * (7 + 2*math.Sin(2*math.Pi*float64(hour)/hours) + load[hour])
		slope := price + (0.02+0.1/n)*x + s.Multipliers[hour]/n + s.EqualityMultipliers[k/hours]
		if moved := min(3, max(0, x-slope)); math.Abs(moved-x) > 1e-8 {
			t.Fatalf("car %d takes %g in hour %d, with the slope %g", k/hours, x, hour, slope)
		}
	}
}

// By symmetry every output is 1.2, on the cap, and its marginal cost is balanced by the firm's own multiplier.
func TestOwnConstraintsThatShareASum(t *testing.T) {
	const n, output = 40, 1.2
	s := solveGame(t, "crowded")
	multiplier := (5 - output*(2+1.0/n)) / (1 + 0.25/n)
	if !floats.EqualApprox(s.X, slices.Repeat([]float64{output}, 2*n), 1e-8) ||
		!floats.EqualApprox(s.Multipliers, slices.Repeat([]float64{multiplier}, n), 1e-8) {
		t.Errorf("x = %v and multipliers = %v, want all %g and %g", s.X, s.Multipliers, output, multiplier)
	}
}

func TestAggregatesBySegment(t *testing.T) {
	const n = 2000
	for i, x := range solveGame(t, "regions").X {
		if want := (4 + float64(i%10)) / (2 + 10.0/n); math.Abs(x-want) > 1e-8 {
			t.Fatalf("firm %d produces %g, want %g", i, x, want)
		}
	}
}
