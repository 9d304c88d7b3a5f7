package learn

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gradus-go/gradus/problems/game/model"
)

func allNear(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d entries, want %d", what, len(got), len(want))
	}
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance) {
			t.Fatalf("%s[%d] is %v, want %v within %g", what, i, got[i], want[i], tolerance)
		}
	}
}

var faulty = Settings{Loss: 0.2, Dropout: 0.1, Rejoin: 0.3, Delay: 1, Jitter: 3, Pace: 0.4, Outage: 0.2, Repair: 0.4}

func TestPartsMatchTheLocalRun(t *testing.T) {
	w := randomWorld(23, 2)
	for name, s := range map[string]Settings{
		"thompson": {}, "full": {Policy: Full}, "best response": {BestResponse: true}, "silent": {Silent: true, Policy: UCB},
		"dropouts": {Loss: 0.3, Dropout: 0.1, Rejoin: 0.2}, "faulty": faulty, "late and full": {Policy: Full, Delay: 2},
	} {
		s.Steps, s.ReferenceSteps, s.Snapshots, s.TrackBeliefs = 12, 15, 3, true
		want := must(Assess(t.Context(), w, &s, 5))
		for _, parts := range []int{1, 2, 5, 23} {
			t.Run(fmt.Sprint(name, "/", parts), func(t *testing.T) {
				got := must(AssessInParts(t.Context(), w, &s, 5, parts))
				allNear(t, "actions", got.Actions, want.Actions, 0)
				allNear(t, "multipliers", got.Multipliers, want.Multipliers, 0)
				allNear(t, "a snapshot", got.Snapshots[1].Actions, want.Snapshots[1].Actions, 0)
				allNear(t, "means", got.BeliefMeans, want.BeliefMeans, 0)
				allNear(t, "deviations", got.BeliefDeviations, want.BeliefDeviations, 0)
				allNear(t, "regrets", got.AgentRegret, want.AgentRegret, 0)
				allNear(t, "series", slices.Concat(got.Welfare, got.Violation, got.Stationarity, got.Regret, got.BeliefError),
					slices.Concat(want.Welfare, want.Violation, want.Stationarity, want.Regret, want.BeliefError), 1e-11)
				for name, v := range want.Measures {
					near(t, name, got.Measures[name], v, 1e-11)
				}
				if got.Lost != nil || got.CutEdges < parts-1 {
					t.Errorf("lost %v, and cut %d edges", got.Lost, got.CutEdges)
				}
			})
		}
	}
}

// A tapped transport lets a test see, change or refuse each message that is sent.
type tapped struct {
	Transport
	tap func(to int, data []byte) error
}

func (t tapped) Send(ctx context.Context, to int, data []byte) error {
	if err := t.tap(to, data); err != nil {
		return err
	}
	return t.Transport.Send(ctx, to, data)
}

// gatherTapped plays the parts as separate processes would. A part whose tap returns an error is killed.
func gatherTapped(t *testing.T, w *World, s Settings, parts int, tap func(from, to int, data []byte) error) (*Outcome, error) {
	ctx, stop := context.WithCancel(t.Context())
	var group sync.WaitGroup
	defer group.Wait()
	defer stop()
	board := newSwitchboard(parts)
	for part := range parts {
		group.Go(func() {
			link := endpoint{board, part}
			defer link.end()
			alive, kill := context.WithCancel(ctx)
			defer kill()
			_ = PlayPart(alive, w, &s, 1, part, parts, tapped{link, func(to int, data []byte) error {
				err := tap(part, to, data)
				if err != nil {
					kill()
				}
				return err
			}})
		})
	}
	return Gather(ctx, w, &s, 1, parts, endpoint{board, Client})
}

// killAt kills a part as it is about to send its message of that number to any other.
func killAt(victim int, number uint64) func(from, to int, data []byte) error {
	return func(from, to int, data []byte) error {
		if from == victim && (to != Client || number == 0) && binary.LittleEndian.Uint64(data[16:]) == number {
			return errors.New("killed")
		}
		return nil
	}
}

func TestNeighboursOfALostPartGoOnAsAfterDropouts(t *testing.T) {
	w, s := randomWorld(30, 3), must((&Settings{Steps: 20, ReferenceSteps: 5, Snapshots: 2}).complete())
	victims := newSplit(w.Stage, 3).members[1]
	for steps, missed := range map[int]int{0: 0, 7: 8} {
		got, err := gatherTapped(t, w, s, 3, killAt(1, uint64(steps)))
		if err != nil {
			t.Fatal(err)
		}
		local := newPopulation(w.whole(), plan{Settings: s}, 1)
		for local.t < s.Steps {
			for _, n := range victims {
				local.stopped[n] = local.t >= steps
			}
			if err := local.step(nil); err != nil {
				t.Fatal(err)
			}
		}
		for i, x := range got.Actions {
			if lost := slices.Contains(victims, i/2); lost != math.IsNaN(x) || !lost && x != local.actions[i] {
				t.Fatalf("killed after %d steps: agent %d is at %v, and at %v after dropouts", steps, i/2, x, local.actions[i])
			}
		}
		if want := []LostPart{{1, 1, len(victims), missed}}; !slices.Equal(got.Lost, want) {
			t.Errorf("lost %v, want %v", got.Lost, want)
		}
		allNear(t, "welfare before the loss", got.Welfare[:steps+1], play(t, w, s, 1).Welfare[:steps+1], 1e-11)
		// Only the pair terms of the cut edges, each at most α = 1.5, are out of date.
		near(t, "the last welfare", got.Welfare[20], must(local.measure()).sums[welfareSum], 1.5*float64(got.CutEdges))
		if _, compared := got.Measures["full_welfare"]; compared || got.Regret != nil || math.IsNaN(got.Information) {
			t.Errorf("the measures are %v", got.Measures)
		}
		if summary := summarise([]*Outcome{must(Assess(t.Context(), w, &s, 2)), got}); len(summary.Lost) != 1 || summary.Regret.Mean != nil {
			t.Errorf("the summary has lost %v, and the regret %v", summary.Lost, summary.Regret.Mean)
		}
	}
}

func TestLossAfterTheRunLeavesItWhole(t *testing.T) {
	w, s := randomWorld(12, 3), faulty
	s.Steps, s.ReferenceSteps = 5, 10
	got := must(gatherTapped(t, w, s, 2, killAt(0, 13)))
	allNear(t, "actions", got.Actions, play(t, w, s, 1).Actions, 0)
	if len(got.Lost) != 1 || got.Lost[0].Step != 6 || got.Regret != nil {
		t.Errorf("lost %v, with the regret %v", got.Lost, got.Regret)
	}
	if _, err := gatherTapped(t, w, s, 1, killAt(0, 0)); !errors.Is(err, ErrLost) {
		t.Errorf("with no part left, got %v", err)
	}
}

func TestOnlyCutEdgesAreExchanged(t *testing.T) {
	var mutex sync.Mutex
	sizes := map[int]int{}
	w := pathWorld(make([]float64, 2*maxNumbers), 1, 2, model.Quadratic{Gain: []float64{1}, Anchor: []float64{1}, Coupling: []float64{1}})
	s := Settings{Steps: 2, Policy: Full, ReferenceSteps: -1}
	got := must(gatherTapped(t, w, s, 2, func(_, to int, data []byte) error {
		mutex.Lock()
		defer mutex.Unlock()
		if to != Client || len(data) > headerSize+8*maxNumbers {
			sizes[len(data)]++
		}
		return nil
	}))
	if want := map[int]int{headerSize + 8*(fieldCount+1): 4}; !maps.Equal(sizes, want) {
		t.Errorf("the messages' sizes are %v, want %v", sizes, want)
	}
	allNear(t, "actions that took several messages", got.Actions, play(t, w, s, 1).Actions, 0)
}

func TestForeignMessagesAreRefused(t *testing.T) {
	for want, offset := range map[string]int{"same release": 0, "damaged": 5, "another network": 8, "in place of": 16} {
		_, err := gatherTapped(t, tethered(2), Settings{}, 2, func(from, to int, data []byte) error {
			if from == 1 && to == 0 {
				data[offset]++
			}
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFailuresOfPartsReachTheClient(t *testing.T) {
	w, broken := tethered(2), errors.New("broken")
	for _, parts := range []int{-1, 0, 3} {
		if _, err := AssessInParts(t.Context(), w, nil, 1, parts); err == nil || !strings.Contains(err.Error(), "1 to 2 parts") {
			t.Errorf("%d parts: got %v", parts, err)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := AssessInParts(cancelled, w, nil, 1, 2); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after a cancellation", err)
	}
	w.Payoffs = func(_, _ []float64, _ model.Views) error { return broken }
	if _, err := AssessInParts(t.Context(), w, nil, 1, 2); !errors.Is(err, broken) {
		t.Errorf("got %v from a broken payoff", err)
	}
}
