package script_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/problems/internal/script"
)

func returning(expression string) script.Source {
	return source("def f(x):\n    return " + expression + "\n")
}

func TestInnerSolvesHaveTheirClosedForms(t *testing.T) {
	for expression, want := range map[string][]float64{ // at x = (4, 1)
		"root(lambda z: z * z - x, [1, 1])":                                                    {2, 1},
		"x * root(lambda z: z * z - 9, 1)":                                                     {12, 3},
		"hessian(lambda v: root(lambda z: z * z - v, 1))(x[0])":                                {-1.0 / 32},
		"minimize(lambda z: sum((z - 2) ** 2), [0, 0], upper = x)":                             {2, 1},
		"jacobian(lambda v: minimize(lambda z: sum((z - 2) ** 2), [0, 0], lower = v))(x)":      {1, 0, 0, 0},
		"minimize(lambda z: z @ z, [0, 0], equalities = lambda z: [sum(z) - x[0]])":            {2, 2},
		"minimize(lambda z: z @ z, [0, 0], constraints = lambda z: (x[0] - z[0], z[1] - 5))":   {4, 0},
		"equilibrium(lambda i, z: z[i] * (sum(z) - 10 + x[i]), [1, 1])":                        {1, 4},
		"equilibrium(lambda z, size = 10: z * (sum(z) - size + x), [1, 1], upper = 3)":         {1.5, 3},
		"equilibrium(lambda i, z: sum((z[i] - x * i) ** 2), [2, 2], start = ones((2, 2)))":     {0, 0, 4, 1},
		"scan(lambda c, v: root(lambda z: z * z - c * v, 1), 4.0, x)":                          {2},
		"vmap(grad(lambda v: minimize(lambda z: exp(z) - v * z, 0, tolerance = 1e-6)))(x) * 4": {1, 4},
	} {
		if got, _, err := evaluate(returning(expression), 4, 1); err != nil || !agree(got, want) {
			t.Errorf("%s: got %v and %v, want %v", expression, got, err, want)
		}
	}
}

// A cost is traced once for all players if it can be, and otherwise for each. Both ways must give the solution of the
// linear conditions (2 + 1/n)·zᵢ + z[i − 1]/2 − z[i + 2]/4 + mean(z) = x₀·cᵢ − xᵢ₊₁.
func TestManyPlayersOnARing(t *testing.T) {
	const text = `
n = 30
c = sin(arange(n))
def f(x):
    def cost(i, z):
        %s
        others = 0.5 * z[i - 1] - 0.5 * mean(z[[(i + 2) %% n, i]]) + mean(z)
        return 1.25 * z[i] ** 2 + z[i] * (others - x[0] * c[i]) + 0 * expm1(z[i] / 9) + z[i // 2 * 0 + i] * (eye(n)[i] @ x[1:])
    A = (2 + 1 / n) * eye(n) + roll(eye(n), -1, axis = 1) / 2 - roll(eye(n), 2, axis = 1) / 4 + 1 / n
    return equilibrium(cost, [1] * n) - solve(A, x[0] * c - x[1:])
`
	at := make([]float64, 31)
	for i := range at {
		at[i] = math.Cos(float64(i))
	}
	for _, line := range []string{"pass", "i = i if i > 0 else 0"} {
		if got, _, err := evaluate(source(fmt.Sprintf(text, line)), at...); err != nil || !agree(got, make([]float64, 30)) {
			t.Errorf("with %q the errors are %v and %v", line, got, err)
		}
	}
}

func TestCostIsTracedOnceForThousandsOfPlayers(t *testing.T) {
	// One by one, they would be past the limit on steps.
	_, err := build(returning("equilibrium(lambda i, z: (z[i] - x[0] - z[i - 1] / 4 - z[(i + 1) % 15000] / 4) ** 2, [1] * 15000)"), graph.Var("x", 1))
	if err != nil {
		t.Error(err)
	}
}

func TestFaultsOfInnerSolvesNameTheirLine(t *testing.T) {
	for expression, want := range map[string]string{
		"root(x, 1)":                                                      "want a function",
		"root(lambda z: None, 1)":                                         "returned None",
		"root(lambda z: z - x, 1)":                                        "one number for each element of the start",
		"root(lambda z: z - x, x, max_steps = 0)":                         "must be positive",
		"root(lambda z: z * z + x, x)":                                    "no root was found",
		"minimize(lambda z: z * z, x)":                                    "sum it",
		"minimize(lambda z: z @ z, x, constraints = [1])":                 "constraints: got list, want a function",
		"minimize(lambda z: z @ z, x, lower = [1, 2, 3])":                 "does not broadcast",
		"equilibrium(lambda i, z: z[i], 2)":                               "players lists",
		"equilibrium(lambda i, z: z[i], [1, 0.5])":                        "players lists",
		"equilibrium(lambda i, z: z[i], [1, 1, 1], start = x)":            "the players own 3",
		"equilibrium(lambda i, z: z * x[0], [1] * 30)":                    "the cost of player 0",
		"equilibrium(lambda i, z: (z[i] - x[0] + z[i + 1]) ** 2, [1]*30)": "30",
		"equilibrium(lambda i, z: (sum(z) - x[0]) ** 2, [1, 1])":          "not locally unique",
	} {
		_, _, err := evaluate(returning(expression), 4, 1)
		wantError(t, expression, err, "f.star:2", want)
	}
}

func TestAScriptKeepsItsOwnRootAndMinimize(t *testing.T) {
	text := "minimize = 3\ndef f(x):\n    return minimize * root(x)\ndef root(v):\n    return sqrt(v)\n"
	if got, _, err := evaluate(source(text), 4, 1); err != nil || !agree(got, []float64{6, 3}) {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestInnerSolvesStopWhenAllCallersHave(t *testing.T) {
	s, err := script.Run(returning("root(lambda z: z * z - x, 1)"))
	if err != nil {
		t.Fatal(err)
	}
	x := graph.Var("x")
	y, _ := s.Call("f", script.Arg{Name: "x", Value: x})
	f, err := graph.Objective(y, x)
	if err != nil {
		t.Fatal(err)
	}
	expect := func(when string, want error) {
		if _, err := f(nil, []float64{4}); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", when, err, want)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	releaseEnded, releaseLive := s.CancelWith(ended), s.CancelWith(t.Context())
	expect("while one caller goes on", nil)
	releaseLive()
	expect("once the only caller has ended", context.Canceled)
	releaseEnded()
	expect("afterwards", nil)
}
