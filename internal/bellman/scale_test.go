package bellman

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// beside returns m followed by the states of other, whose rewards are scaled.
// With leak set, those states also lead into m. No state of m leads to them.
func (m process) beside(other process, scale float64, leak bool) process {
	return build(m.p.Cols+other.p.Cols, m.actions, func(s, a int, next map[int]float64) float64 {
		part, first, unit, share := m, 0, 1.0, 1.0
		if s >= m.p.Cols {
			part, first, unit = other, m.p.Cols, scale
			if leak {
				next[s%m.p.Cols], share = 0.25, 0.75
			}
		}
		row := (s-first)*m.actions + a
		for k := part.p.Start[row]; k < part.p.Start[row+1]; k++ {
			next[first+int(part.p.Index[k])] = share * part.p.Values[k]
		}
		return unit * part.reward[row]
	})
}

// solveAll returns Q, and the tangent and the adjoint of g.
func (m process) solveAll(t *testing.T, g []float64, discount, temperature float64) (q, tangent, adjoint []float64) {
	t.Helper()
	s, n := NewModel(m.p, m.actions).NewSolver(discount), len(g)
	q, tangent, adjoint = make([]float64, n), make([]float64, n), make([]float64, n)
	if err := s.Solve(q, m.reward, temperature); err != nil {
		t.Fatal(err)
	}
	_, policy := m.softmax(q, temperature)
	if err := errors.Join(s.Tangent(tangent, policy, g), s.Adjoint(adjoint, policy, g)); err != nil {
		t.Fatal(err)
	}
	return q, tangent, adjoint
}

func TestHugeComponentChangesNoAnswer(t *testing.T) {
	parts := []process{grid(5, 0.1), grid(9, 0), random(3, 4, 2), random(40, 4, 2), random(30, 4, 100), random(25, 4, 1)}
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := seeded(seed)
			pick := func(choices ...float64) float64 { return choices[rng.IntN(len(choices))] }
			m, other, leak := parts[rng.IntN(len(parts))], parts[rng.IntN(len(parts))], seed%2 == 0
			discount, temperature := pick(0.5, 0.9, 0.99, 0.999), pick(0.05, 1)
			n, huge := len(m.reward), pick(1e6, 1e10, 1e15, 1e30, 1e200)
			both := m.beside(other, pick(-1, 1)*pick(1e9, 1e15, 1e20, 1e100), leak)
			g := make([]float64, len(both.reward))
			for k := range g {
				if g[k] = pick(0, 1) * rng.NormFloat64(); k >= n {
					g[k] *= huge
				}
			}
			wantQ, wantTangent, wantAdjoint := m.solveAll(t, g[:n], discount, temperature)
			q, tangent, adjoint := both.solveAll(t, g, discount, temperature)
			near(t, "Q", q[:n], wantQ, 1e-10*norm(wantQ))
			near(t, "tangent", tangent[:n], wantTangent, 1e-8*norm(wantTangent))
			if !leak {
				near(t, "adjoint", adjoint[:n], wantAdjoint, 1e-8*norm(wantAdjoint))
			}
		})
	}
}

func TestUnitsChangeNoAnswer(t *testing.T) {
	for _, m := range []process{grid(6, 0.1), random(40, 3, 2), random(20, 1, 2)} {
		g := random(m.p.Cols, m.actions, 1).reward
		wantQ, wantTangent, wantAdjoint := m.solveAll(t, g, 0.95, 0.1)
		for _, unit := range []float64{1e-100, 1e-10, 1e10, 1e100} {
			scaled := func(x []float64) []float64 { return floats.ScaleTo(make([]float64, len(x)), unit, x) }
			temperature := 0.1 * unit
			if m.actions == 1 {
				temperature = 1 // it has no effect, and must not become the unit
			}
			q, tangent, adjoint := process{m.p, m.actions, scaled(m.reward)}.solveAll(t, scaled(g), 0.95, temperature)
			near(t, "Q", q, scaled(wantQ), 1e-12*unit*norm(wantQ))
			near(t, "tangent", tangent, scaled(wantTangent), 1e-9*unit*norm(wantTangent))
			near(t, "adjoint", adjoint, scaled(wantAdjoint), 1e-9*unit*norm(wantAdjoint))
		}
	}
}

func TestFiniteMaskActsAsMinusInfinity(t *testing.T) {
	masked := func(mask float64) (q, adjoint []float64) {
		m, g := random(60, 3, 2), slices.Repeat([]float64{1}, 180)
		for k := 0; k < len(g); k += 4 {
			m.reward[k] = mask
		}
		q, _, adjoint = m.solveAll(t, g, 0.99, 0.1)
		value, _ := m.softmax(q, 0.1)
		return value, adjoint
	}
	wantValue, wantAdjoint := masked(math.Inf(-1))
	for _, mask := range []float64{-1e9, -1e30, -1e300} {
		value, adjoint := masked(mask)
		near(t, "V", value, wantValue, 1e-12*norm(wantValue))
		near(t, "adjoint", adjoint, wantAdjoint, 1e-9*norm(wantAdjoint))
	}
}

func TestWarnsOnlyWhereRoundingMatters(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	plain, offset := grid(4, 0.1), grid(4, 0.1)
	floats.AddConst(1e8, offset.reward)
	for name, c := range map[string]struct {
		m                     process
		discount, temperature float64
		warnings              int
	}{
		"ordinary":         {plain, 0.9999, 0.01, 0},
		"unreachable trap": {plain.beside(plain, 1e15, true), 0.99, 0.1, 0},
		"large offset":     {offset, 0.9999, 0.01, 1},
		"discount near 1":  {plain, 1 - 1e-12, 1, 1},
	} {
		log.Reset()
		g := make([]float64, len(c.m.reward))
		g[0] = 1
		q, _, adjoint := c.m.solveAll(t, g, c.discount, c.temperature)
		s := NewModel(c.m.p, 4).NewSolver(c.discount)
		s.WarnOfRounding(q, adjoint, c.temperature)
		s.WarnOfRounding(q, adjoint, c.temperature)
		if got := strings.Count(log.String(), "off by up to"); got != c.warnings {
			t.Errorf("%s: %d warnings, want %d: %s", name, got, c.warnings, &log)
		}
	}
}
