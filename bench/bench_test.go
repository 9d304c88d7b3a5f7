package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// squares is ‖x‖², with slope·x for its gradient. A value takes cost, and a gradient three times that.
func squares(slope float64, cost time.Duration) Func {
	return func(grad, x []float64) (sum float64, err error) {
		if time.Sleep(cost); grad != nil {
			time.Sleep(2 * cost)
		}
		for i, v := range x {
			if sum += v * v; grad != nil {
				grad[i] = slope * v
			}
		}
		return sum, nil
	}
}

func named(name string, f Func) Route {
	return Route{Name: name, Setup: func() (Func, error) { return f, nil }}
}

func problem(routes ...Route) Problem { return Problem{X: []float64{3, 4}, Routes: routes} }

var brief = &Settings{Time: time.Millisecond}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*math.Abs(b) }

// Tests of times run on synctest's clock, which only sleeps advance.
func TestSetupIsKeptApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lazy := Route{Name: "lazy", Setup: func() (Func, error) {
			time.Sleep(time.Second)
			compiled := map[bool]bool{}
			return func(grad, x []float64) (float64, error) {
				if !compiled[grad == nil] {
					compiled[grad == nil] = true
					time.Sleep(2 * time.Second)
				}
				return squares(2, time.Millisecond)(grad, x)
			}, nil
		}}
		report, err := Run(t.Context(), problem(lazy, named("slow", squares(2, time.Second))), nil)
		if err != nil {
			t.Fatal(err)
		}
		r, slow := report.Results[0], report.Results[1].WithGradient
		if !near(r.Setup, 5) || !near(r.ValueOnly.Median, 0.001) || !near(r.WithGradient.Median, 0.003) || len(r.WithGradient.Turns) != rounds {
			t.Errorf("got %+v", r)
		}
		if slow.Calls != fewestTurns || slow.Median != 3 {
			t.Errorf("the slow route has %+v", slow)
		}
	})
}

func TestDriftLeavesRatios(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		drifting := func(cost float64) Func { // three times as slow by the end
			return func(grad, x []float64) (float64, error) {
				return squares(2, time.Duration(cost*(1+time.Since(began).Seconds())))(grad, x)
			}
		}
		report, err := Run(t.Context(), problem(named("a", drifting(1e5)), named("b", drifting(2e5))), nil)
		if err != nil {
			t.Fatal(err)
		}
		if ratio := report.Results[1].WithGradient.Median / report.Results[0].WithGradient.Median; math.Abs(ratio-2) > 0.2 {
			t.Errorf("the ratio is %v, want 2", ratio)
		}
	})
}

func TestSkips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finite := named("finite", func(grad, x []float64) (float64, error) {
			if grad != nil {
				t.Error("differences were taken, though they could be foreseen to be too slow")
			}
			return squares(2, time.Second)(nil, x)
		})
		finite.Differences = true
		refusal := errors.New("no room")
		broken := Route{Name: "broken", Setup: func() (Func, error) { return nil, refusal }}
		report, err := Run(t.Context(), problem(broken, named("fast", squares(2, time.Millisecond)), named("slow", squares(2, 4*time.Second)), finite), nil)
		want := []Skip{
			{"broken", "no room"},
			{"slow", "it ran for 12s, past the limit"},
			{"finite", "differences in 2 variables would take about 20 s a call, past the limit of 10s"},
		}
		if err != nil || !slices.Equal(report.Skipped, want) || len(report.Results) != 1 || !report.Verified {
			t.Errorf("got %+v, %v", report.Skipped, err)
		}
		if _, err := Run(t.Context(), problem(broken), nil); !errors.Is(err, refusal) {
			t.Errorf("with no route left, got %v", err)
		}
	})
}

func TestVerification(t *testing.T) {
	right, wrong := named("right", squares(2, 0)), named("wrong", squares(2.001, 0))
	shifted := named("shifted", func(grad, x []float64) (float64, error) {
		v, err := squares(2, 0)(grad, x)
		return v + 1, err
	})
	abs := func(name string, slope float64) Route {
		return named(name, func(grad, x []float64) (float64, error) {
			copy(grad, []float64{slope, 0})
			return math.Abs(x[0] - 3), nil
		})
	}
	with := func(p Problem, witnesses ...Route) Problem {
		p.Sampled, p.Witnesses = true, witnesses
		return p
	}
	for name, c := range map[string]struct {
		p    Problem
		want string
	}{
		"gradients differ":  {problem(right, wrong), "disagree: the gradients by right and wrong"},
		"values differ":     {problem(right, shifted), "disagree: without and with"},
		"one is NaN":        {problem(named("nan", squares(math.NaN(), 0)), right), "disagree: right is finite"},
		"alone and wrong":   {problem(wrong), "disagree: wrong and differences"},
		"alone and right":   {problem(right), "true right agrees with differences"},
		"at a kink":         {problem(abs("a", 0), abs("b", 1)), "true a agrees with b; with b only"},
		"wrong at a kink":   {problem(abs("a", 0), abs("b", 2)), "disagree"},
		"sampled, alone":    {with(problem(right)), "false not verified"},
		"witness agrees":    {with(problem(right), named("w", squares(2, 0))), "true right agrees with w"},
		"witness disagrees": {with(problem(wrong), right), "disagree"},
	} {
		report, err := Run(t.Context(), c.p, brief)
		got := fmt.Sprint(err)
		if report != nil {
			got = fmt.Sprint(report.Verified, " ", report.Verification)
		}
		if !strings.Contains(got, c.want) || errors.Is(err, ErrDisagree) != (report == nil) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestInterruptKeepsWhatIsDone(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	report, err := Run(ctx, problem(inChild("right")), &Settings{Time: time.Nanosecond, Progress: func(stage string) {
		if strings.Contains(stage, "round 2") {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || len(report.Results) != 1 || report.Results[0].WithGradient.Calls != 1 {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestBadInput(t *testing.T) {
	a := named("a", squares(2, 0))
	for i, p := range []Problem{
		{}, {Routes: []Route{a}}, problem(a, a), problem(Route{Name: "empty"}), problem(named("nil", nil)),
		problem(Route{Name: "nil", Process: func() *exec.Cmd { return nil }}),
	} {
		if _, err := Run(t.Context(), p, brief); err == nil {
			t.Errorf("problem %d was accepted", i)
		}
	}
	if _, err := Run(t.Context(), problem(a), &Settings{Limit: -1}); err == nil {
		t.Error("a negative limit was accepted")
	}
}

const childVariable = "BENCH_TEST_CHILD"

var kept []byte

// children are the routes that this test binary serves when it is started as a child.
var children = map[string]Func{
	"right": squares(2, 0),
	"allocating": func(grad, x []float64) (float64, error) {
		kept = make([]byte, 1<<20)
		return squares(2, 0)(grad, x)
	},
	"endless":   squares(2, time.Hour),
	"panicking": func(_, _ []float64) (float64, error) { panic("boom") },
	"unsettled": func(_, _ []float64) (float64, error) { return 0, innerSolveError{"stopped early", 0.5} },
	"greedy": func(grad, x []float64) (float64, error) {
		kept = make([]byte, 100<<20)
		return squares(2, time.Hour)(grad, x)
	},
}

func TestMain(m *testing.M) {
	f, ok := children[os.Getenv(childVariable)]
	if !ok {
		os.Exit(m.Run())
	}
	if err := Serve(os.Stdin, os.Stdout, func() (Func, error) { return f, nil }); err != nil {
		panic(err)
	}
}

func inChild(name string, env ...string) Route {
	return Route{Name: name, Process: func() *exec.Cmd {
		cmd := exec.Command(os.Args[0])
		cmd.Env = slices.Concat(os.Environ(), env, []string{childVariable + "=" + name})
		return cmd
	}}
}

func TestChildren(t *testing.T) {
	report, err := Run(t.Context(), problem(inChild("right"), inChild("allocating"), inChild("panicking"), inChild("greedy", "GOMEMLIMIT=32MiB")), brief)
	if err != nil || len(report.Results) != 2 {
		t.Fatalf("got %+v, %v", report, err)
	}
	r := report.Results[1]
	if bytes := r.WithGradient.Bytes; r.Value != 25 || r.GradientNorm != 10 || bytes < 1<<20 || bytes > 1.1*(1<<20) || r.PeakBytes < 1<<20 {
		t.Errorf("got %+v", r)
	}
	for i, want := range []string{"panic: boom", "memory grew past the limit"} {
		if got := report.Skipped[i].Reason; !strings.Contains(got, want) {
			t.Errorf("the reason is %q, want %q", got, want)
		}
	}
	var inner interface{ Residual() float64 }
	if _, err := Run(t.Context(), problem(inChild("unsettled")), brief); !errors.As(err, &inner) || inner.Residual() != 0.5 {
		t.Errorf("the residual was lost from %v", err)
	}
}

func TestEndlessChildIsStopped(t *testing.T) {
	cmd := inChild("endless").Process()
	_, err := Run(t.Context(), problem(Route{Name: "endless", Process: func() *exec.Cmd { return cmd }}), &Settings{Limit: 100 * time.Millisecond})
	if !errors.Is(err, ErrLimit) || cmd.ProcessState == nil {
		t.Errorf("got %v, and the process's state is %v", err, cmd.ProcessState)
	}
}

func TestQuantile(t *testing.T) {
	if odd, even := quantile([]float64{1, 2, 9}, 0.5), quantile([]float64{1, 2, 4, 9}, 0.5); odd != 2 || even != 3 {
		t.Errorf("the medians are %v and %v, want 2 and 3", odd, even)
	}
}
