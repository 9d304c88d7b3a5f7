package mdp_test

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/gradus-go/gradus/problems/mdp"
)

// uniform returns a follower with one action whose every distribution is n times p.
func uniform(n int, p float64) mdp.Follower {
	f := mdp.Follower{
		Name: "walker", Prior: 1, Discount: 0.9,
		Initial:   slices.Repeat([]float64{p}, n),
		Rewards:   mat.NewDense(n, 1, nil),
		Emissions: mat.NewDense(n, n, slices.Repeat([]float64{p}, n*n)),
	}
	for i := range n * n {
		f.Transitions = append(f.Transitions, mdp.Transition{State: i / n, Next: i % n, Probability: p})
	}
	return f
}

func TestRoundedProbabilitiesAreRescaled(t *testing.T) {
	for _, c := range []struct {
		n int
		p float64
	}{{10, 0.1}, {3, 0.333333}, {3, 0.333}, {6, 0.1667}} {
		in := slices.Repeat([]mdp.Follower{uniform(c.n, c.p)}, c.n)
		for i := range in {
			in[i].Prior = c.p
		}
		out, err := mdp.Normalize(in)
		if err != nil {
			t.Fatal(err)
		}
		f := out[c.n-1]
		got := []float64{f.Prior, f.Initial[1], f.Emissions.At(1, 2), f.Transitions[4].Probability}
		if !floats.EqualApprox(got, slices.Repeat([]float64{1 / float64(c.n)}, 4), 1e-15) {
			t.Errorf("%d times %g became %v", c.n, c.p, got)
		}
		if !reflect.DeepEqual(in[0].Emissions, uniform(c.n, c.p).Emissions) || in[0].Initial[0] != c.p {
			t.Error("Normalize changed its input")
		}
	}
}

func TestNormalizeRefuses(t *testing.T) {
	for _, c := range []struct {
		spoil     func(*mdp.Follower)
		key, want string
	}{
		{func(f *mdp.Follower) {
			f.Transitions[3].Probability, f.Transitions[4].Probability, f.Transitions[5].Probability = 0.45, 0.9, 0.45
		}, "types.1.transitions.0.1", `type "walker": transitions of action 0, state 1: the probabilities sum to 1.8`},
		{func(f *mdp.Follower) { f.Transitions = f.Transitions[:6] }, "types.1.transitions.0.2", "sum to 0"},
		{func(f *mdp.Follower) { f.Transitions[0].Probability = -0.1 }, "types.1.transitions.0.0", "is -0.1"},
		{func(f *mdp.Follower) { f.Transitions[0].Next = 3 }, "types.1.transitions", "out of range"},
		{func(f *mdp.Follower) { f.Transitions[0].Action = -1 }, "types.1.transitions", "out of range"},
		{func(f *mdp.Follower) { f.Discount = 1 }, "types.1.discount", "below 1"},
		{func(f *mdp.Follower) { f.Discount = math.NaN() }, "types.1.discount", "NaN"},
		{func(f *mdp.Follower) { f.Prior = -0.5 }, "types.1.prior", "-0.5"},
		{func(f *mdp.Follower) { f.Prior = 0.49 }, "types", "sum to 0.99"},
		{func(f *mdp.Follower) { f.Initial[0] = math.NaN() }, "types.1.initial", "entry 0 is NaN"},
		{func(f *mdp.Follower) { f.Initial = nil }, "types.1.initial", "0 entries; want 3"},
		{func(f *mdp.Follower) { f.Rewards.Set(2, 0, math.Inf(-1)) }, "types.1.rewards.2", "-Inf"},
		{func(f *mdp.Follower) { f.Rewards = nil }, "types.1.rewards", "missing"},
		{func(f *mdp.Follower) { f.Rewards = mat.NewDense(3, 2, nil) }, "types.1.rewards", "(3, 2)"},
		{func(f *mdp.Follower) { f.Emissions = &mat.Dense{} }, "types.1.emissions", "missing"},
		{func(f *mdp.Follower) { f.Emissions = mat.NewDense(2, 3, nil) }, "types.1.emissions", "want (3, 3)"},
		{func(f *mdp.Follower) { f.Emissions.Set(1, 1, 0) }, "types.1.emissions.1", "state 1"},
	} {
		in := []mdp.Follower{uniform(3, 1.0/3), uniform(3, 1.0/3)}
		in[0].Prior, in[1].Prior = 0.5, 0.5
		c.spoil(&in[1])
		_, err := mdp.Normalize(in)
		var keyed interface{ Key() string }
		if !errors.As(err, &keyed) || keyed.Key() != c.key || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %#v, want %q at %s", err, c.want, c.key)
		}
	}
	if _, err := mdp.Normalize(nil); err == nil {
		t.Error("no followers were accepted")
	}
}

func TestNormalizeSortsAddsAndIsIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		states, actions := rapid.IntRange(1, 5).Draw(t, "states"), rapid.IntRange(1, 3).Draw(t, "actions")
		f := uniform(states, 1/float64(states))
		f.Rewards, f.Transitions = mat.NewDense(states, actions, nil), nil
		want := map[[3]int]float64{}
		for row := range states * actions {
			weights := append(rapid.SliceOfN(rapid.SampledFrom([]float64{0, 0.3, 1, 7}), 0, 8).Draw(t, "weights"), 1)
			rounding := rapid.Float64Range(0.9995, 1.0005).Draw(t, "rounding")
			for _, w := range weights {
				s, a, next, p := row/actions, row%actions, rapid.IntRange(0, states-1).Draw(t, "next"), w/floats.Sum(weights)
				f.Transitions = append(f.Transitions, mdp.Transition{State: s, Action: a, Next: next, Probability: p * rounding})
				if p > 0 {
					want[[3]int{s, a, next}] += p
				}
			}
		}
		f.Transitions = rapid.Permutation(f.Transitions).Draw(t, "order")
		once, err := mdp.Normalize([]mdp.Follower{f})
		if err != nil || len(once[0].Transitions) != len(want) {
			t.Fatalf("got %v, %v; want %v", once, err, want)
		}
		previous := [3]int{-1}
		for _, tr := range once[0].Transitions {
			key := [3]int{tr.State, tr.Action, tr.Next}
			if slices.Compare(previous[:], key[:]) >= 0 || math.Abs(tr.Probability-want[key]) > 1e-14 {
				t.Fatalf("%v follows %v; want probability %g", tr, previous, want[key])
			}
			previous = key
		}
		if twice, err := mdp.Normalize(once); err != nil || !reflect.DeepEqual(once, twice) {
			t.Fatalf("a second pass changed the result (%v)", err)
		}
	})
}

func TestGridFollower(t *testing.T) {
	g, err := mdp.NewGrid([]string{"S#é", "S.A"}, []string{"b..", ".ab"}, "A", 0.75)
	if err != nil {
		t.Fatal(err)
	}
	f, err := g.Follower(0.125, map[rune]float64{'é': 2}, -1)
	if err != nil {
		t.Fatal(err)
	}
	outcomes := func(state int, action string) map[int]float64 {
		p := map[int]float64{}
		for _, tr := range f.Transitions {
			if tr.State == state && g.ActionNames()[tr.Action] == action {
				p[tr.Next] += tr.Probability
			}
		}
		return p
	}
	for name, c := range map[string][2]any{
		"into a wall":  {outcomes(4, "north"), map[int]float64{3: 0.125, 4: 0.75, 5: 0.125}},
		"off the edge": {outcomes(3, "west"), map[int]float64{0: 0.125, 3: 0.875}},
		"in the open":  {outcomes(2, "south"), map[int]float64{2: 0.25, 5: 0.75}},
		"from a sink":  {outcomes(5, "west"), map[int]float64{5: 1}},
		"from a wall":  {outcomes(1, "east"), map[int]float64{1: 1}},
		"starts":       {f.Initial, []float64{0.5, 0, 0, 0.5, 0, 0}},
		"rewards":      {mat.Col(nil, 3, f.Rewards), []float64{-1, -1, 2, -1, -1, -1}},
		"symbols":      {g.SymbolNames(), []string{".", "a", "b"}},
		"seen by b":    {f.Emissions.RawRowView(0), []float64{0.25, 0, 0.75}},
		"unseen":       {f.Emissions.RawRowView(3), []float64{1, 0, 0}},
		"off the grid": {[]any{g.IsWall(6), g.IsSink(-1), g.Symbol(99)}, []any{true, false, 0}},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("%s: got %v, want %v", name, c[0], c[1])
		}
	}
	if _, err := g.Follower(0.6, nil, 0); err == nil {
		t.Error("a slip of 0.6 was accepted")
	}
	if _, err := new(mdp.Grid).Follower(0, nil, 0); err == nil {
		t.Error("the zero Grid built a follower")
	}
}

func TestNewGridRefuses(t *testing.T) {
	for _, c := range []struct {
		terrain, sensors string
		detection        float64
		want             string
	}{
		{"S. ...", ".. ..", 1, "ragged: row 1 has 3 cells, but row 0 has 2"},
		{"S. ..", "..", 1, "1×2 cells, but the map has 2×2"},
		{"", "", 1, "empty"},
		{"..", "..", 1, "no start"},
		{"S.", "..", math.NaN(), "detection is NaN"},
	} {
		_, err := mdp.NewGrid(strings.Fields(c.terrain), strings.Fields(c.sensors), "", c.detection)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
