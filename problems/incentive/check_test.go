package incentive_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/incentive"
)

func TestCheckRaisesNoFalseAlarms(t *testing.T) {
	const cold, patient = "temperature=0.001 policy_temperature=0.001", "types.0.discount=0.999 types.1.discount=0.999"
	for _, c := range []struct {
		at        float64
		overrides string
	}{
		{0, ""}, {50, ""}, {50, "samples=300 observations=8"}, {2, "payments.0.max=2"}, {1, cold}, {1, cold + " " + patient},
		{1, "types.0.discount=0 types.1.discount=0"}, {1, "types.0.prior=0 types.1.prior=1"},
		{1, "objective=bayes-error"}, {1, "cost.expected=0.1"},
	} {
		if testing.Short() && strings.Contains(c.overrides, patient) {
			continue
		}
		t.Run(c.overrides, func(t *testing.T) {
			allPass(t, load(t, "fire-rescue", strings.Fields("observations=7 "+c.overrides)...), []float64{c.at})
		})
	}
}

// firstFailure returns the first stage that does not pass, having checked that it blames Analytic.
func firstFailure(t *testing.T, stages []incentive.Stage, err error) incentive.Stage {
	t.Helper()
	k := slices.IndexFunc(stages, func(s incentive.Stage) bool { return s.Report.Verdict != gradcheck.Pass })
	if err != nil || k < 0 {
		t.Fatalf("nothing failed: %v", err)
	}
	if r := stages[k].Report; r.Verdict != gradcheck.Fail || !slices.Equal(r.Odd, []string{"analytic"}) {
		t.Errorf("%s blames %v: %v", stages[k].Name, r.Odd, r)
	}
	return stages[k]
}

func TestAWrongModelIsPinnedToItsStage(t *testing.T) {
	for want, fault := range map[string]string{
		"Q*":        "types.1.discount=0.5001",
		"policy":    "policy_temperature=0.5001",
		"P(y|i)":    "types.1.initial=[0.6001,0.3999,0]",
		"posterior": "types.0.prior=0.5001 types.1.prior=0.2999",
		"entropy":   "observations=5",
		"total":     "cost.l2=0.0101",
	} {
		stages, err := load(t, "three-types").CheckAgainst(load(t, "three-types", strings.Fields(fault)...), incentive.Analytic)
		if got := firstFailure(t, stages, err); got.Name != want {
			t.Errorf("%s is pinned to %s, want %s", fault, got.Name, want)
		}
	}
}

func TestTheRowOfGorgoniaNamesTheStageThatDiffers(t *testing.T) {
	for want, fault := range map[string]string{"values of Q*": "types.1.discount=0.5001", "values of total": "cost.l2=0.0101"} {
		stages, err := load(t, "three-types").CheckAgainst(load(t, "three-types", fault), incentive.Gorgonia)
		if err != nil {
			t.Fatal(err)
		}
		if last := stages[len(stages)-1]; last.Name != "gorgonia" || last.Report.Verdict != gradcheck.Fail || !strings.Contains(last.Report.Note, want) {
			t.Errorf("%s gives %s: %v", fault, last.Name, last.Report)
		}
	}
}

func TestAWrongDerivativeIsPinnedAndNamed(t *testing.T) {
	for stage := range 6 {
		stages, err := load(t, "three-types").CheckScaled(stage, 0.95)
		got := firstFailure(t, stages, err)
		if got.Name != stages[stage].Name || !strings.Contains(got.Report.Summary(), "γ(patient)") {
			t.Errorf("a fault in %s gives %s: %v", stages[stage].Name, got.Name, got.Report)
		}
	}
}

func judgeClaim(t *testing.T, p *incentive.Problem, claimed []float64) *gradcheck.Report {
	t.Helper()
	r, err := p.JudgeClaim(claimed[:len(p.Payments)])
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestClaimsAgainstTheExactGradient(t *testing.T) {
	exact, sampled := load(t, "three-types"), load(t, "three-types", "samples=500")
	right := gradientBy(t, exact, incentive.Analytic, 0)
	noL2 := gradientBy(t, load(t, "three-types", "cost.l2=0"), incentive.Analytic, 0)
	for name, c := range map[string]struct {
		p       *incentive.Problem
		claimed []float64
		want    gradcheck.Verdict
		says    string
	}{
		"right":              {exact, right, gradcheck.Pass, "exact gradient"},
		"no L2":              {exact, noL2, gradcheck.Fail, `"L2 cost" is missing`},
		"exact for sampled":  {sampled, right, gradcheck.Pass, "exact gradient"},
		"the same draws":     {sampled, gradientBy(t, sampled, incentive.Analytic, 0), gradcheck.Pass, "the seed draws"},
		"other draws":        {sampled, gradientBy(t, sampled, incentive.Analytic, 99), gradcheck.Inconclusive, "within sampling error"},
		"sign, with samples": {sampled, floats.ScaleTo(make([]float64, len(right)), -1, right), gradcheck.Fail, "wrong sign"},
	} {
		if r := judgeClaim(t, c.p, c.claimed); r.Verdict != c.want || !strings.Contains(r.String(), c.says) {
			t.Errorf("%s: %v", name, r)
		}
	}
}

func TestClaimsWhenOnlySamplesAreFeasible(t *testing.T) {
	p, claims := load(t, "three-types", "observations=40", "samples=300"), uint64(4)
	if testing.Short() {
		claims = 1
	}
	for seed := range claims {
		claimed := gradientBy(t, p, incentive.Adjoint, 100+seed)
		if r := judgeClaim(t, p, claimed); r.Reason != gradcheck.Sampling {
			t.Errorf("another seed's estimate: %v", r)
		}
		floats.Scale(-1/math.Ln2, claimed)
		if r := judgeClaim(t, p, claimed); r.Verdict != gradcheck.Fail {
			t.Errorf("a wrong estimate: %v", r)
		}
	}
}

func TestCheckStopsAndRefuses(t *testing.T) {
	p := load(t, "three-types")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := p.Check(ctx, p.Start(), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	if _, err := p.Check(t.Context(), p.Start(), &incentive.CheckSettings{Claimed: []float64{1}}); err == nil {
		t.Error("a claim of the wrong length was judged")
	}
}

func TestCheckNamesBothCostsMissingTogether(t *testing.T) {
	free := load(t, "three-types", "cost=null")
	e, err := free.Evaluate(free.Start(), incentive.Autodiff, 1)
	if err != nil {
		t.Fatal(err)
	}
	stages, err := load(t, "three-types").Check(t.Context(), free.Start(), &incentive.CheckSettings{Claimed: e.Gradient})
	if err != nil {
		t.Fatal(err)
	}
	if got := stages[0].Report.String(); !strings.Contains(got, `"cost" is missing`) {
		t.Error(got)
	}
}
