package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gradus-go/gradus/bench/cluster/internal/queue"
	"github.com/gradus-go/gradus/bench/sweep"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/problems/task"
	"github.com/gradus-go/gradus/solvers"
)

const fit = `data = "a.csv"
y = load(data) + normal([2])
start = [0.5, 0.25]
def objective(x): return sum((x - y) * (x - y))
`

func TestSweepsEqualLocalOnesWithTheirFilesAndErrors(t *testing.T) {
	t.Parallel()
	b := newTestbed(t)
	b.workers(2)
	c := b.connect()
	quadratic := must(scenario.FindExample("quadratic")).Source
	dir := writeFiles(t, "fit/fit.star", fit, "fit/a.csv", "1\n2\n", "fit/sub/b.csv", "3\n5\n", "at.csv", "7\n8\n",
		"games/game.yaml", quadratic, "ring.csv", "0,1\n1,2\n2,3\n3,4\n4,5\n", "star.csv", "0,1\n0,2\n0,3\n0,4\n0,5\n",
		"stuck.star", "start = [1.0]\ndef objective(x): return sum(fixed_point(lambda z: z + x, [0.0]))\n")
	for _, test := range []struct {
		plan   *sweep.Plan
		failed int
	}{
		{newPlan(task.Spec{File: filepath.Join(dir, "fit/fit.star"), At: filepath.Join(dir, "at.csv")}, sweep.Evaluate, 3, `data="a.csv","sub/b.csv","absent.csv"`), 3},
		{newPlan(task.Spec{File: filepath.Join(dir, "games/game.yaml")}, sweep.Learn, 2, "learning.reference=20", "edges=../ring.csv,"+filepath.Join(dir, "star.csv")), 0},
		{newPlan(task.Spec{File: filepath.Join(dir, "stuck.star")}, sweep.Evaluate, 1), 1},
	} {
		remote := *test.plan
		remote.Remote = c.Sweep
		got, err := remote.Run(t.Context()) // first, so that the client has yet to read the later files
		want, wantErr := test.plan.Run(t.Context())
		if !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) || errors.As(err, new(innerSolve)) != errors.As(wantErr, new(innerSolve)) {
			t.Errorf("got %+v and %v, want %+v and %v", got, err, want, wantErr)
		}
		if last := want.Rows[len(want.Rows)-1]; last.Failed != test.failed {
			t.Errorf("%d runs of the last row failed, want %d: %s", last.Failed, test.failed, last.Error)
		}
	}
	b.awaitClean()
}

func TestAWorkerReadsNoFileOfItsOwn(t *testing.T) {
	t.Parallel()
	b := newTestbed(t)
	b.workers(1)
	dir := writeFiles(t, "fit.star", fit, "a.csv", "1\n2\n", "mine.py", "open(__file__ + '.ran', 'w')\n")
	for _, name := range []string{"fit.star", "mine.py"} {
		var failure error
		must(0, b.connect().queue.Run(t.Context(), queue.Job{ // which sends no files
			Runs: 1,
			Request: func(int) ([]byte, error) {
				return json.Marshal(request{Spec: task.Spec{File: filepath.Join(dir, name)}, Measure: sweep.Evaluate})
			},
			Done: func(_ int, _ []byte, err error) { failure = err },
		}))
		if failure == nil || !strings.Contains(failure.Error(), "needs a file") {
			t.Errorf("%s: got %v", name, failure)
		}
	}
	var failure error
	must(0, b.connect().Sweep(t.Context(), sweep.Evaluate, 1, func(int) task.Spec { return task.Spec{File: filepath.Join(dir, "mine.py")} },
		func(_ int, _ *sweep.Sample, err error) { failure = err }))
	if _, err := os.Stat(filepath.Join(dir, "mine.py.ran")); err == nil || failure == nil || !strings.Contains(failure.Error(), "is a Python file") {
		t.Errorf("a Python file that was sent gives %v", failure)
	}
}

func TestRepliesKeepEveryBit(t *testing.T) {
	for _, v := range []float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), 5e-324} {
		got := must(open(must(encode(reply{Sample: &sweep.Sample{Measures: map[string]float64{"v": v}, Series: map[string][]float64{"v": {v}}}})), nil)).Sample
		if want := math.Float64bits(v); math.Float64bits(got.Measures["v"]) != want || math.Float64bits(got.Series["v"][0]) != want {
			t.Errorf("%v came back as %+v", v, got)
		}
	}
}

const ripples = `start = [2.0, 2.0]
def objective(x): return sum(x * x) / 10 + sin(3 * x[0]) + cos(2 * x[1])
`

func TestSolvesEqualLocalOnes(t *testing.T) {
	t.Parallel()
	b := newTestbed(t)
	b.workers(2)
	c := b.connect()
	dir := writeFiles(t, "ripples.star", ripples, "bound.star", ripples+"def constraints(x): return [1 - sum(x * x)]\n",
		"zero.star", "start = [0.0]\ndef objective(x): return -(x[0] * 0.0)\n",
		"leader.yaml", must(scenario.FindExample("quadratic")).Source+"leader: {cost: {l2: 0.1}}\n")
	for _, spec := range []task.Spec{
		{File: filepath.Join(dir, "ripples.star"), Seed: 3, Settings: task.Settings{Starts: 9}},
		{File: filepath.Join(dir, "ripples.star"), Settings: task.Settings{Starts: 2, Iterations: 1}},
		{File: filepath.Join(dir, "bound.star"), Settings: task.Settings{Starts: 4}},
		{File: filepath.Join(dir, "zero.star")},
		{File: filepath.Join(dir, "leader.yaml"), Settings: task.Settings{Starts: 3}},
		{File: "river-basin", Settings: task.Settings{Starts: 3}},
		{File: "quadratic", Settings: task.Settings{Starts: 2}},
		{File: "three-types", Settings: task.Settings{Starts: 10}},
	} {
		local, remote := must(task.Load(spec)), must(task.Load(spec))
		var steps [2]int
		count := func(i int) *task.Monitor {
			return &task.Monitor{Step: func(p solvers.Progress) {
				if p.Iteration < 8 { // none of which is thinned out
					steps[i] += 1 + p.Start
				}
			}}
		}
		want, wantErr := local.Solve(t.Context(), local.Start(), count(0))
		got, err := c.Solve(t.Context(), spec, remote, remote.Start(), count(1), nil)
		if want == nil || got == nil {
			t.Fatalf("%s: %v and %v", spec.File, err, wantErr)
		}
		describe := func(s *task.Solution, err error) string {
			return fmt.Sprint(s.Fields(), s.Optima, s.Start, s.Warnings, err, errors.Is(err, solvers.ErrNotConverged))
		}
		if describe(got, err) != describe(want, wantErr) || steps[0] != steps[1] {
			t.Errorf("%s: got\n%s, want\n%s; steps %v", spec.File, describe(got, err), describe(want, wantErr), steps)
		}
	}
	b.awaitClean()
}

func TestTimeBoundsASolveWithOrWithoutWorkers(t *testing.T) {
	t.Parallel()
	b := newTestbed(t)
	spec := task.Spec{
		File: filepath.Join(writeFiles(t, "ripples.star", ripples), "ripples.star"), Time: 50 * time.Millisecond,
		Settings: task.Settings{Starts: 3, Method: "gradient", Step: 1e-12, Iterations: math.MaxInt32},
	}
	c, problem := b.connect(), must(task.Load(spec))
	solve := func() *task.Solution {
		s, err := c.Solve(t.Context(), spec, problem, problem.Start(), nil, nil)
		if s == nil || s.Status != solvers.TimeLimit || !errors.Is(err, solvers.ErrNotConverged) {
			t.Fatalf("got %+v and %v", s, err)
		}
		return s
	}
	if s := solve(); s.Iterations != 0 {
		t.Errorf("%d steps were taken with no worker", s.Iterations)
	}
	b.workers(1)
	b.eventually("a worker's steps", func() bool { spec.Time *= 2; return solve().Iterations > 0 })
	b.awaitClean()
}

func newStudy(spec task.Spec, runs, parts int) learn.Study {
	g := must(scenario.LoadGame(spec.File, spec.Overrides...)).Game
	g.Learning.Snapshots, g.Learning.TrackBeliefs = 2, true
	world := func(seed uint64) (*learn.World, error) { return g.World(seed, game.Autodiff) }
	return learn.Study{World: world, Settings: &g.Learning, Seed: 1, Runs: runs, Parts: parts}
}

func TestStudiesEqualLocalOnes(t *testing.T) {
	t.Parallel()
	b := newTestbed(t)
	b.workers(3)
	spec := task.Spec{File: "quadratic", Overrides: []string{"learning.reference=20", "steps=20", "learning.loss=0.2"}}
	for parts, runs := range map[int]int{1: 11, 3: 1} {
		study := newStudy(spec, runs, parts)
		if got, err := b.connect().Learn(t.Context(), spec, study); err != nil || !reflect.DeepEqual(got, must(study.Run(t.Context()))) {
			t.Errorf("%d parts: got %+v and %v", parts, got, err)
		}
	}
	b.awaitClean()
}

// inParts begins a long run in two parts, and returns when their messages are flowing.
func (b *testbed) inParts(steps int) (study learn.Study, workers []*Conn, result func() *learn.Summary) {
	spec := task.Spec{File: "quadratic", Overrides: []string{"learning.reference=0", fmt.Sprint("steps=", steps)}}
	study, c, ended := newStudy(spec, 1, 2), b.connect(), make(chan struct{})
	workers = b.workers(1)
	var summary *learn.Summary
	stop := b.background(func(ctx context.Context) (err error) {
		defer close(ended)
		summary, err = c.Learn(ctx, spec, study)
		return err
	})
	b.awaitNotice("the 2 parts need one each at the same time, and have 1")
	reports := must(c.nc.SubscribeSync("gradus.reply.*.-1"))
	must(0, c.nc.Flush())
	workers = append(workers, b.workers(1)...)
	for range 10 {
		must(reports.NextMsg(time.Minute))
	}
	must(0, reports.Unsubscribe())
	return study, workers, func() *learn.Summary {
		<-ended
		return must(summary, stop())
	}
}

func TestPartsOutliveARestartOfTheServer(t *testing.T) {
	t.Parallel()
	b := newTestbed(t)
	b.timing.Claim = 2 * time.Second
	study, _, result := b.inParts(100)
	b.stop()
	b.start()
	if got, want := result(), must(study.Run(t.Context())); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got.Measures, want.Measures)
	}
	b.awaitClean()
}

func TestAPartThatDiesIsDropped(t *testing.T) {
	t.Parallel()
	b := newTestbed(t)
	b.timing.Claim = time.Second
	_, workers, result := b.inParts(600)
	workers[1].Close()
	if got := result(); len(got.Lost) != 1 || len(got.Welfare.Mean) != 601 {
		t.Errorf("the lost parts are %+v, after %d steps", got.Lost, len(got.Welfare.Mean)-1)
	}
	b.awaitClean()
}

func TestURLsGiveAwayNoCredentials(t *testing.T) {
	for _, url := range []string{
		"nats://ann:12/secret@127.0.0.1", "nats://ann:12,secret@127.0.0.1", "nats://ann:secret%zz@127.0.0.1", "ann:12#secret@127.0.0.1",
		"nats://ann:sec ret@127.0.0.1", "nats://ann:secret@", "nats://secret@127.0.0.1:port", "",
	} {
		if err := checkURLs(url); err == nil || strings.Contains(err.Error()+Redact(url), "sec") {
			t.Errorf("%s gives %v and %s", url, err, Redact(url))
		}
	}
	for url, want := range map[string]string{
		"nats://ann:se@cret@head:1": "nats://xxxxx@head:1", "secret@head": "xxxxx@head", "tls://head:1, tls://other:1": "tls://head:1, tls://other:1",
		"nats://a:secret@head,nats://a:secret@other": "nats://xxxxx@other",
	} {
		if err := checkURLs(url); err != nil || Redact(url) != want {
			t.Errorf("%s gives %v and %s", url, err, Redact(url))
		}
	}
}
