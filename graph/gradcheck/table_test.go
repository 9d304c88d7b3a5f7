package gradcheck

import (
	"context"
	"testing"
)

func TestATableHasTheVerdictOfItsWorstStage(t *testing.T) {
	table := Table{Skipped: []Skip{{"large", "it is too large"}}}
	if got := table.Verdict(); got != Inconclusive {
		t.Errorf("with nothing checked, the verdict is %v", got)
	}
	for _, step := range []struct {
		name   string
		report Report
		worst  string
	}{
		{"a", Report{Verdict: Pass, Worst: 1e-12}, "a"},
		{"b", Report{Verdict: Pass, Worst: 1e-10}, "b"},
		{"c", Report{Verdict: Inconclusive}, "c"},
		{"d", Report{Verdict: Pass, Worst: 1e-9}, "c"},
		{"e", Report{Verdict: Fail, Worst: 0.1}, "e"},
		{"f", Report{Verdict: Fail, Worst: 1}, "e"},
	} {
		table.Add(step.name, "", &step.report)
		if got := table.Worst(); got.Name != step.worst || table.Verdict() != got.Report.Verdict {
			t.Errorf("after %s the worst is %s, with the verdict %v; want %s", step.name, got.Name, table.Verdict(), step.worst)
		}
	}
}

func TestAStoppedTableDoesNotPass(t *testing.T) {
	var table Table
	table.Add("first", "", &Report{Verdict: Pass})
	if table.Stop(context.Canceled); table.Verdict() != Inconclusive {
		t.Errorf("the verdict is %v", table.Verdict())
	}
}

func TestRulesNeverExcuseAMeasurableMistake(t *testing.T) {
	wrongBy := func(gap float64) *Report {
		return &Report{Verdict: Fail, Entries: []Entry{{Claimed: gap, Verdict: Fail}}}
	}
	if r := wrongBy(1e-17); !r.AllowSaturation() || r.Verdict != Inconclusive {
		t.Errorf("an error below rounding gives %v", r.Verdict)
	}
	r := wrongBy(1e-14)
	r.AllowSmallGradient()
	if r.AllowSaturation() || r.Corroborate(&Report{Verdict: Pass}) || r.Verdict != Fail {
		t.Errorf("a measurable error gives %v", r.Verdict)
	}
	square := func(_, x []float64) (float64, error) { return x[0] * x[0], nil }
	if r := CompareIndependent(square, []Route{{"a", []float64{3}}, {"b", []float64{3}}}, []float64{1}, nil); r.Verdict != Fail {
		t.Errorf("two routes with one mistake give %v", r)
	}
}
