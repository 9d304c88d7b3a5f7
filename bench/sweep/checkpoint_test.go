package sweep

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gradus-go/gradus/problems/task"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// checkpointed returns a plan of four runs, whose second setting alone reads b.csv, and counts the runs made.
func checkpointed(made *atomic.Int64) *Plan {
	plan := must(NewPlan(task.Spec{File: "fit.star", Seed: 1}, Evaluate, Axis{"data", []string{`"a.csv"`, `"b.csv"`}}))
	plan.Runs, plan.Checkpoint = 2, "record"
	prepare := plan.Prepare
	plan.Prepare = func(setting []string) (Job, error) {
		job, err := prepare(setting)
		return func(ctx context.Context, seed uint64) (*Sample, error) {
			made.Add(1)
			return job(ctx, seed)
		}, err
	}
	return plan
}

func writeFit(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "fit.star", "data = 'a.csv'\ny = load(data) + normal([2])\nstart = [0.1, 0.2]\ndef objective(x): return sum((x - y) * (x - y))\n")
	write(t, "a.csv", "1\n2\n")
	write(t, "b.csv", "3\n5\n")
}

func TestCheckpointResumesWhereverItWasTorn(t *testing.T) {
	writeFit(t)
	var made atomic.Int64
	want := must(checkpointed(&made).Run(t.Context()))
	whole := must(os.ReadFile("record"))
	for length := len(whole); length >= 0; length -= 149 {
		write(t, "record", string(whole[:length]))
		recorded := bytes.Count(whole[:bytes.LastIndexByte(whole[:length], '\n')+1], []byte(`{"run":`))
		for _, missing := range []int{4 - recorded, 0} {
			made.Store(0)
			if got, err := checkpointed(&made).Run(t.Context()); err != nil || !reflect.DeepEqual(got, want) || int(made.Load()) != missing {
				t.Fatalf("torn at byte %d: made %d runs, want %d, and got %+v and %v", length, made.Load(), missing, got, err)
			}
		}
	}
}

func TestCheckpointRefusesWhatIsNotItsOwn(t *testing.T) {
	replace := func(old, with string) func(*Plan) {
		return func(*Plan) { write(t, "record", strings.Replace(string(must(os.ReadFile("record"))), old, with, 1)) }
	}
	for want, change := range map[string]func(*Plan){
		"whose --seed is 1 and not 2": func(p *Plan) { p.Seed++ },
		"whose --runs is 2 and not 3": func(p *Plan) { p.Runs++ },
		"whose --set is":              func(p *Plan) { p.Axes[0].Values = p.Axes[0].Values[:1] },
		"whose spec is":               func(p *Plan) { p.base.At = "1" },
		"b.csv has changed":           func(*Plan) { write(t, "b.csv", "3\n6\n") },
		"is not a checkpoint":         func(*Plan) { write(t, "record", "a night's notes") },
		"whose release of Gradus":     replace(`"release":"`, `"release":"v0.1`),
		"it has version 2":            replace(`"gradus_checkpoint":1`, `"gradus_checkpoint":2`),
		"is damaged":                  replace(`{"run":`, `{"run":9`),
	} {
		writeFit(t)
		var made atomic.Int64
		must(checkpointed(&made).Run(t.Context()))
		plan := checkpointed(&made)
		change(plan)
		before := must(os.ReadFile("record"))
		if result, err := plan.Run(t.Context()); result != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		if !bytes.Equal(before, must(os.ReadFile("record"))) {
			t.Errorf("%s: the file was changed", want)
		}
	}
}

func TestNumbersKeepTheirBits(t *testing.T) {
	want := []number{number(math.NaN()), number(math.Inf(1)), number(math.Inf(-1)), number(math.Copysign(0, -1)), 5e-324, 1.0 / 3, math.MaxFloat64}
	var got []number
	if err := json.Unmarshal(must(json.Marshal(want)), &got); err != nil {
		t.Fatal(err)
	}
	for i := range want {
		if math.Float64bits(float64(got[i])) != math.Float64bits(float64(want[i])) {
			t.Errorf("%v came back as %v", want[i], got[i])
		}
	}
}
