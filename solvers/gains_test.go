package solvers_test

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/solvers"
)

// independent returns a game in which player i has the cost term(x_i).
func independent(n int, term func(x float64) (float64, float64)) (solvers.Game, []solvers.Player) {
	players := make([]solvers.Player, n)
	for i := range players {
		players[i] = solvers.Player{Size: 1, Cost: func(x vec) (float64, error) { return scalar(term)(nil, x[i:i+1]) }}
	}
	return elementwise(func(x float64) float64 {
		_, slope := term(x)
		return slope
	}), players
}

func TestGains(t *testing.T) {
	towardThree := func(x float64) (float64, float64) { return (x - 3) * (x - 3), 2 * (x - 3) }
	for name, c := range map[string]struct {
		term    func(x float64) (float64, float64)
		set     solvers.Set
		g       *solvers.Constraints
		x, want vec
	}{
		"free":           {towardThree, nil, nil, vec{1, 3}, vec{4, 0}},
		"box":            {towardThree, solvers.Box{Upper: vec{2, 1}}, nil, vec{1, 1}, vec{3, 0}},
		"shared":         {towardThree, nil, constraints(atMost(3, 1, 1)), vec{1, 1}, vec{3, 3}},
		"shared, tight":  {towardThree, nil, constraints(atMost(2, 1, 1)), vec{0.5, 1.5}, vec{0, 0}},
		"shared, broken": {towardThree, nil, constraints(atMost(1, 1, 0)), vec{2, 2}, vec{0, 1}},
		"budget":         {towardThree, solvers.Budget{Total: 3}, nil, vec{1, 1}, vec{3, 3}},
		"ball":           {towardThree, solvers.Ball{Radius: math.Sqrt(5)}, nil, vec{1, 1}, vec{3, 3}},
		"simplex":        {towardThree, solvers.Simplex{}, nil, vec{1, 0}, vec{0, 0}},
		"maximum":        {func(x float64) (float64, float64) { return math.Cos(x), -math.Sin(x) }, nil, nil, vec{0, math.Pi}, vec{2, 0}},
		"indifferent":    {func(x float64) (float64, float64) { return 1e-20 * x, 1e-20 }, nil, nil, vec{0, 0}, vec{0, 0}},
		"inflection":     {func(x float64) (float64, float64) { return x * x * x, 3 * x * x }, solvers.Box{Lower: vec{-1}}, nil, vec{0, 0}, vec{1, 1}},
	} {
		game, players := independent(2, c.term)
		game.Set, game.Constraints = c.set, c.g
		gains, err := solvers.Gains(t.Context(), game, players, c.x, 1)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		near(t, name, gains, c.want, 1e-7)
	}
}

func TestGainsDoNotGrowWithTheMultiplier(t *testing.T) {
	for _, price := range []float64{1, 30, 1e3, 1e5} {
		game, players := independent(2, func(x float64) (float64, float64) { return x*x/2 - (price+1)*x, x - price - 1 })
		game.Constraints = constraints(atMost(2, 1, 1))
		gains, err := solvers.Gains(t.Context(), game, players, vec{1, 1}, 1)
		if err != nil {
			t.Errorf("λ = %g: %v", price, err)
		}
		near(t, "gains at the equilibrium", gains, vec{0, 0}, 1e-13*price)
	}
}

func TestGainsAtTheEdges(t *testing.T) {
	game, players := independent(2, func(x float64) (float64, float64) { return -x * x, -2 * x })
	players[1].Cost = nil
	if gains, err := solvers.Gains(t.Context(), game, players, vec{0, 0}, 1); err != nil || !math.IsInf(gains[0], 1) || !math.IsNaN(gains[1]) {
		t.Errorf("Gains = %v, %v; want +Inf and NaN", gains, err)
	}
	game.Set = ownSet{solvers.NonNegative}
	for want, x := range map[string]vec{"cover 2 of 3": {0, 0, 0}, "outside": {-1, 0}, "spans several": {0, 0}} {
		if _, err := solvers.Gains(t.Context(), game, players, x, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestExtragradientStopsCircling(t *testing.T) {
	// With the first penalty, the iterates of this game settle on a cycle.
	game, _, start := newCoverage(rand.New(rand.NewPCG(5, 1)), 95).game()
	near(t, "residual", vec{kktResidual(t, game, equilibrium(t, game, start, solvers.Extragradient))}, vec{0}, 1e-9)
}

func TestExtragradientLeavesAFlatSaddle(t *testing.T) {
	// The residual grows all the way from the top of this double well, along the second variable.
	game := solvers.Game{Gradient: func(dst, x vec) error {
		dst[0], dst[1] = x[0]-1, 1e-4*x[1]*(x[1]*x[1]-1)
		return nil
	}}
	r := equilibrium(t, game, vec{0, 0.01}, solvers.Extragradient)
	near(t, "x", r.X, vec{1, 1}, 1e-5)
	if r.Iterations > 20_000 {
		t.Errorf("%d steps: momentum should need far fewer than the condition number times ln 10⁹", r.Iterations)
	}
}

// coverage is a game that is not concave: agents on a tree are drawn to
// five centres, repel their neighbours and must stay within reach of them.
type coverage struct {
	homes []complex128
	edges [][2]int
}

const reach = 1.3

func newCoverage(rng *rand.Rand, agents int) coverage {
	var c coverage
	for range agents {
		c.homes = append(c.homes, cmplx.Rect(7*math.Sqrt(rng.Float64()), 2*math.Pi*rng.Float64()))
	}
	for linked := map[int]bool{0: true}; len(linked) < agents; {
		shortest, edge := math.Inf(1), [2]int{}
		for a := range c.homes {
			for b := range c.homes {
				if d := cmplx.Abs(c.homes[a] - c.homes[b]); d < shortest && linked[a] && !linked[b] {
					shortest, edge = d, [2]int{a, b}
				}
			}
		}
		linked[edge[1]], c.edges = true, append(c.edges, edge)
	}
	return c
}

func position(x vec, n int) complex128 { return complex(x[2*n], x[2*n+1]) }

func push(dst vec, n int, scale float64, v complex128) {
	dst[2*n] += scale * real(v)
	dst[2*n+1] += scale * imag(v)
}

func square(v complex128) float64 { return real(v)*real(v) + imag(v)*imag(v) }

var centres = []complex128{9i, -8.56 + 2.78i, -5.29 - 7.28i, 5.29 - 7.28i, 8.56 + 2.78i}

// cost returns the cost of agent n, and adds its gradient in that agent's position to grad.
func (c coverage) cost(grad, x vec, n int) float64 {
	at := position(x, n)
	cost := 1.5 * square(at-c.homes[n])
	push(grad, n, 3, at-c.homes[n])
	for k, theta := range (vec{12, 15, 21, 13, 9}) {
		s := 1 / (1 + math.Exp(0.2*(square(at-centres[k])+2.42)-3-4*theta/70))
		cost -= theta * s
		push(grad, n, 0.4*theta*s*(1-s), at-centres[k])
	}
	for _, e := range c.edges {
		if e[0] == n || e[1] == n {
			d := at - position(x, e[0]+e[1]-n)
			overlap := 1.5 * math.Exp(-square(d)/(2*reach*reach))
			cost += overlap
			push(grad, n, -overlap/(reach*reach), d)
		}
	}
	return cost
}

func (c coverage) game() (game solvers.Game, players []solvers.Player, start vec) {
	scratch := make(vec, 2*len(c.homes))
	for n, home := range c.homes {
		start = append(start, real(home), imag(home))
		players = append(players, solvers.Player{Size: 2, Cost: func(x vec) (float64, error) { return c.cost(scratch, x, n), nil }})
	}
	game.Set = solvers.Box{Lower: vec{-12.5}, Upper: vec{12.5}}
	game.Gradient = func(dst, x vec) error {
		for n := range c.homes {
			c.cost(dst, x, n)
		}
		return nil
	}
	game.Constraints = &solvers.Constraints{
		Count: len(c.edges),
		Values: func(dst, x vec) error {
			for j, e := range c.edges {
				dst[j] = math.Sqrt(square(position(x, e[0])-position(x, e[1]))) - reach
			}
			return nil
		},
		Gradient: func(dst, x, lambda vec) error {
			for j, e := range c.edges {
				if d := position(x, e[0]) - position(x, e[1]); d != 0 && lambda[j] != 0 {
					push(dst, e[0], lambda[j]/cmplx.Abs(d), d)
					push(dst, e[1], -lambda[j]/cmplx.Abs(d), d)
				}
			}
			return nil
		},
	}
	return game, players, start
}

func TestCoverageEndsAtALocalEquilibrium(t *testing.T) {
	agents := 95
	if testing.Short() {
		agents = 20
	}
	for name, method := range gameMethods {
		t.Run(name, func(t *testing.T) {
			seeds(t, 1, func(t *testing.T, rng *rand.Rand) {
				game, players, start := newCoverage(rng, agents).game()
				r := equilibrium(t, game, start, method)
				near(t, "residual", vec{kktResidual(t, game, r)}, vec{0}, 1e-9)
				gains, err := solvers.Gains(t.Context(), game, players, r.X, 1)
				if err != nil || floats.Max(gains) > 1e-6 {
					t.Errorf("largest gain %g, %v", floats.Max(gains), err)
				}
			})
		})
	}
}
