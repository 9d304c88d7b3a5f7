package bellman

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func norm(x []float64) float64 { return floats.Norm(x, math.Inf(1)) }

// each calls do for every transition.
func (m process) each(do func(pair, next int, probability float64)) {
	for row := range m.p.Rows {
		for k := m.p.Start[row]; k < m.p.Start[row+1]; k++ {
			do(row, int(m.p.Index[k]), m.p.Values[k])
		}
	}
}

func (m process) softmax(q []float64, temperature float64) (value, policy []float64) {
	for row := range slices.Chunk(q, m.actions) {
		weights, top := make([]float64, m.actions), floats.Max(row)
		for a := range row {
			weights[a] = math.Exp((row[a] - top) / temperature)
		}
		total := floats.Sum(weights)
		floats.Scale(1/total, weights)
		value, policy = append(value, top+temperature*math.Log(total)), append(policy, weights...)
	}
	return value, policy
}

// satisfies checks the three equations by their definitions.
func (m process) satisfies(t *testing.T, model *Model, discount, temperature float64) {
	t.Helper()
	s, n := model.NewSolver(discount), len(m.reward)
	q, tangent, adjoint, g := make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n)
	if err := s.Solve(q, m.reward, temperature); err != nil {
		t.Fatal(err)
	}
	value, policy := m.softmax(q, temperature)
	rng := seeded(4)
	for i := range g {
		g[i] = rng.Float64() - 0.3
	}
	if err := errors.Join(s.Tangent(tangent, policy, g), s.Adjoint(adjoint, policy, g)); err != nil {
		t.Fatal(err)
	}
	wantQ, wantTangent, wantAdjoint := slices.Clone(m.reward), slices.Clone(g), slices.Clone(g)
	m.each(func(pair, next int, p float64) {
		wantQ[pair] += discount * p * value[next]
		for to := next * m.actions; to < (next+1)*m.actions; to++ {
			wantTangent[pair] += discount * p * policy[to] * tangent[to]
			wantAdjoint[to] += discount * p * policy[to] * adjoint[pair]
		}
	})
	near(t, "Q", q, wantQ, 1e-13*max(1, norm(value)))
	near(t, "tangent", tangent, wantTangent, 1e-10*norm(g)+1e-14*norm(tangent))
	near(t, "adjoint", adjoint, wantAdjoint, 1e-10*norm(g)+1e-14*norm(adjoint))
}

func near(t *testing.T, name string, got, want []float64, tolerance float64) {
	t.Helper()
	for i := range want {
		if got[i] != want[i] && !(math.Abs(got[i]-want[i]) <= tolerance) {
			t.Fatalf("%s[%d] = %v, want %v within %.2g", name, i, got[i], want[i], tolerance)
		}
	}
}

func TestEquationsHold(t *testing.T) {
	ascending := make([]int, 500)
	for i := range ascending {
		ascending[i] = i
	}
	rich, forbidden := grid(12, 0.1), random(60, 3, 2)
	floats.Scale(1e6, rich.reward)
	for i := 0; i < len(forbidden.reward); i += 2 {
		forbidden.reward[i] = math.Inf(-1)
	}
	for name, m := range map[string]process{
		"one state": random(1, 3, 1), "one action": random(50, 1, 2),
		"grid": grid(30, 0.05), "firm grid": grid(30, 0),
		"dense": random(40, 4, 200), "sparse": random(300, 3, 2), "deterministic": random(300, 2, 1),
		"cycle": cycle(ascending), "shuffled cycle": cycle(seeded(5).Perm(300)),
		"corridor": corridor(300), "hub": hub(1000), "rich": rich, "forbidden": forbidden,
	} {
		model := NewModel(m.p, m.actions)
		for _, discount := range []float64{0, 0.5, 0.95, 0.999} {
			for _, temperature := range []float64{0.001, 0.1, 10} {
				t.Run(fmt.Sprint(name, " ", discount, " ", temperature), func(t *testing.T) {
					m.satisfies(t, model, discount, temperature)
				})
			}
		}
	}
}

func TestApproximateIsWithinItsSlack(t *testing.T) {
	const temperature, slack = 0.1, 1e-3
	m := grid(12, 0.1)
	s, rng := NewModel(m.p, m.actions).NewSolver(0.95), seeded(1)
	exact, rough, guess := make([]float64, len(m.reward)), make([]float64, len(m.reward)), make([]float64, m.p.Cols)
	for range 10 { // each guess is the solution for other rewards
		m.reward[rng.IntN(len(m.reward))] += 5 * rng.NormFloat64()
		if err := errors.Join(s.Approximate(rough, guess, m.reward, temperature, slack), s.Solve(exact, m.reward, temperature)); err != nil {
			t.Fatal(err)
		}
		near(t, "Q", rough, exact, slack)
	}
}

func TestDiscountNearOne(t *testing.T) {
	for _, m := range []process{grid(20, 0.1), random(100, 3, 3), corridor(50)} {
		for _, discount := range []float64{0.9999, 0.999999} {
			m.satisfies(t, NewModel(m.p, m.actions), discount, 0.1)
		}
	}
}

// Rewards far below 1, or far below a common offset, decide the policy all the same.
func TestPolicyIgnoresUnitsAndOffset(t *testing.T) {
	m := corridor(60)
	s := NewModel(m.p, 2).NewSolver(0.99)
	policy := func(unit, offset float64) []float64 {
		q := floats.ScaleTo(make([]float64, len(m.reward)), unit, m.reward)
		floats.AddConst(offset, q)
		if err := s.Solve(q, q, 0.01*unit); err != nil {
			t.Fatal(err)
		}
		_, policy := m.softmax(q, 0.01*unit)
		return policy
	}
	near(t, "policy in small units", policy(1e-15, 0), policy(1, 0), 1e-10)
	near(t, "policy under an offset", policy(1, 1e6), policy(1, 0), 1e-4)
}

func TestRelaxationConvergesAlone(t *testing.T) {
	m := cycle(seeded(6).Perm(100))
	s := NewModel(m.p, 2).NewSolver(0.99)
	s.linear.shadow = make([]float64, 100) // BiCGSTAB breaks down at once
	g := slices.Repeat([]float64{1}, 200)
	if err := s.Tangent(g, slices.Repeat([]float64{0.5}, 200), g); err != nil {
		t.Fatal(err)
	}
	near(t, "tangent", g, slices.Repeat([]float64{100}, 200), 1e-8)
}

func TestOneStateHasClosedForm(t *testing.T) {
	m := random(1, 2, 1)
	s, q := NewModel(m.p, 2).NewSolver(0.9), make([]float64, 2)
	for other, value := range []float64{10, 10 + 0.01*math.Ln2} {
		if err := s.Solve(q, []float64{1, float64(other)}, 0.001); err != nil {
			t.Fatal(err)
		}
		near(t, "Q", q, []float64{1 + 0.9*value, float64(other) + 0.9*value}, 1e-13)
	}
}

func TestTangentMatchesDifferences(t *testing.T) {
	const h, temperature = 1e-6, 0.1
	m := grid(6, 0.1)
	s, direction := NewModel(m.p, 4).NewSolver(0.9), random(36, 4, 1).reward
	at := func(step float64) []float64 {
		q := floats.AddScaledTo(make([]float64, len(direction)), m.reward, step, direction)
		if err := s.Solve(q, q, temperature); err != nil {
			t.Fatal(err)
		}
		return q
	}
	first, want := at(0), at(h)
	floats.Sub(want, at(-h))
	floats.Scale(0.5/h, want)
	near(t, "a repeated solve", at(0), first, 0)
	_, policy := m.softmax(first, temperature)
	if err := s.Tangent(direction, policy, direction); err != nil {
		t.Fatal(err)
	}
	near(t, "tangent", direction, want, 1e-7)
}

func TestAdjointIsScaleFree(t *testing.T) {
	m := corridor(2000)
	s, policy := NewModel(m.p, 2).NewSolver(0.5), slices.Repeat([]float64{0.5}, 4000)
	at := func(scale float64) []float64 {
		g := make([]float64, len(policy))
		g[0] = scale
		if err := s.Adjoint(g, policy, g); err != nil {
			t.Fatal(err)
		}
		return g
	}
	unit := at(1)
	if far := norm(unit[1000:]); far != 0 {
		t.Errorf("the far end holds %v, want 0", far)
	}
	for _, scale := range []float64{0, 1e-300, 1e300} {
		near(t, "adjoint", at(scale), floats.ScaleTo(make([]float64, len(unit)), scale, unit), 1e-12*scale)
	}
}

func TestNonFiniteInputGivesNaN(t *testing.T) {
	m := grid(4, 0.1)
	s, fine := NewModel(m.p, 4).NewSolver(0.9), slices.Repeat([]float64{0.25}, 64)
	for _, v := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		bad := slices.Clone(fine)
		copy(bad[8:], []float64{v, v, v, v})
		for name, call := range map[string]func(dst []float64) error{
			"reward":  func(dst []float64) error { return s.Solve(dst, bad, 1) },
			"policy":  func(dst []float64) error { return s.Tangent(dst, bad, fine) },
			"adjoint": func(dst []float64) error { return s.Adjoint(dst, fine, bad) },
		} {
			dst := make([]float64, 64)
			if err := call(dst); err != nil || !math.IsNaN(dst[0]) {
				t.Errorf("%s %v: got %v and %v, want NaN and no error", name, v, dst[0], err)
			}
		}
	}
}

func TestMissGivesResidual(t *testing.T) {
	// Undiscounted rewards on a cycle have no finite value.
	m := cycle([]int{0, 1, 2})
	s, q := NewModel(m.p, 2).NewSolver(1), make([]float64, 6)
	for _, err := range []error{
		s.Solve(q, m.reward, 1),
		s.Adjoint(q, slices.Repeat([]float64{0.5}, 6), m.reward),
	} {
		var miss interface{ Residual() float64 }
		if !errors.As(err, &miss) || miss.Residual() <= tolerance {
			t.Errorf("got %v, want an error with a large residual", err)
		}
	}
}

func TestSolverDoesNotAllocate(t *testing.T) {
	m := grid(6, 0.1)
	s, q := NewModel(m.p, 4).NewSolver(0.9), make([]float64, len(m.reward))
	_, policy := m.softmax(m.reward, 1)
	if n := testing.AllocsPerRun(5, func() {
		if err := errors.Join(s.Solve(q, m.reward, 0.1), s.Tangent(q, policy, q), s.Adjoint(q, policy, q)); err != nil {
			t.Fatal(err)
		}
	}); n > 0 {
		t.Errorf("%v allocations, want none", n)
	}
}

func BenchmarkSolveAndAdjoint(b *testing.B) {
	for _, c := range []struct {
		name                  string
		m                     process
		discount, temperature float64
	}{
		{"grid6", grid(6, 0.1), 0.9, 0.1},
		{"grid32", grid(32, 0.1), 0.9, 0.5},
		{"grid200", grid(200, 0.08), 0.95, 0.5},
		{"dense128", random(128, 4, 2000), 0.9, 0.5},
	} {
		b.Run(c.name, func(b *testing.B) {
			s, n := NewModel(c.m.p, 4).NewSolver(c.discount), len(c.m.reward)
			q, g := make([]float64, n), make([]float64, n)
			g[n/2+2], g[n/3] = 1, -1
			if err := s.Solve(q, c.m.reward, c.temperature); err != nil {
				b.Fatal(err)
			}
			_, policy := c.m.softmax(q, c.temperature)
			for b.Loop() {
				if err := errors.Join(s.Solve(q, c.m.reward, c.temperature), s.Adjoint(q, policy, g)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
