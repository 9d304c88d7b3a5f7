package learn

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/model"
)

// A World is a game as it truly is. Agents never see it.
type World struct {
	Stage   *model.Stage
	Theta   []float64 // the true θ
	Payoffs model.Evaluator
	Sensor  Sensor
	Priors  []belief.Belief // one for all agents, or one for each

	// Curvature is the part of a step's divisor that stands for the payoff. Steps
	// overshoot if it is far below the payoff's second derivative. Zero means 5.
	Curvature float64

	// Restrict, if not nil, returns an evaluator whose views and results have rows for the given
	// agents alone, and for their arcs. The agents are in increasing order. Without it, a part
	// of a run calls Payoffs for all agents and keeps its own rows. It is called concurrently.
	Restrict func(agents []int) (model.Evaluator, error)

	// FeatureBounds holds the M of Theorem 3, one for all agents or one for each: if a payoff is
	// ⟨φ(x), θ⟩ plus terms free of θ, the largest ‖φ(x)‖₂. It is nil if there is no such bound.
	FeatureBounds []float64
}

// Settings say how agents learn. The zero value is 60 gradient steps of Thompson sampling
// under the augmented rule, with every message delivered.
type Settings struct {
	Steps   int    // T; zero means 60
	Policy  Policy // empty means Thompson
	Penalty model.Penalty

	// Alpha, if not nil, is the α(t) of section 4.1: an agent moves by α(t) times the gradient
	// of its penalised payoff, with no division by the local curvature.
	Alpha *Schedule
	// Beta, if not nil, is the β(t) of section 4.2: a multiplier grows by β(t)·g.
	Beta *Schedule

	// BestResponse replaces the gradient step by a move towards the best action
	// within the radius of all neighbours (eq. 6).
	BestResponse bool
	// Reach is the share of the way to its best response that an agent goes. Zero means
	// a half, which keeps an edge feasible when both ends move at once; 1 is eq. 6.
	Reach float64

	Silent bool    // agents send no evidence, though they still see their neighbours' actions
	Loss   float64 // the chance that a message is lost

	// Dropout is the chance, in each step, that an active agent stops: it keeps its last
	// action, and neither observes, sends nor receives (Assumption 3).
	Dropout float64
	Rejoin  float64 // the chance, in each step, that a stopped agent resumes

	// Delay is the number of steps by which every message is late, and Jitter the most that
	// chance adds to that. A message holds the sender's action and multiplier as well as its evidence.
	Delay, Jitter int
	// Pace is the least share of the steps in which an agent wakes. Each agent draws its own share
	// uniformly from Pace to 1, and acts on what it read when it last woke. Zero means 1.
	Pace float64
	// Outage is the chance, in each step, that an edge goes down. It then carries no messages,
	// though its constraint and its payoffs remain.
	Outage float64
	Repair float64 // the chance, in each step, that an edge that is down comes back

	// ReferenceSteps is the length of the long runs with which Assess estimates
	// equilibrium welfare. Zero means 2,000, and a negative number skips them.
	ReferenceSteps int
	// Snapshots is the number of evenly spaced steps, the first and last among
	// them, at which all actions are recorded.
	Snapshots int
	// TrackBeliefs records how the beliefs approach θ, and their moments at the end.
	TrackBeliefs bool
}

// MaxSteps is the limit on the steps of one run.
const MaxSteps = 10_000_000

// Validate returns an error for a setting outside its range.
func (s *Settings) Validate() error {
	_, err := s.complete()
	return err
}

// complete returns a checked copy of s, which may be nil, with the defaults filled in.
func (s *Settings) complete() (Settings, error) {
	var c Settings
	if s != nil {
		c = *s
	}
	c.Steps, c.ReferenceSteps = cmp.Or(c.Steps, 60), cmp.Or(c.ReferenceSteps, 2000)
	c.Policy, c.Reach = cmp.Or(c.Policy, Thompson), cmp.Or(c.Reach, 0.5)
	c.Pace = cmp.Or(c.Pace, 1)
	if c.Steps < 0 || max(c.Steps, c.ReferenceSteps) > MaxSteps {
		return c, fmt.Errorf("a run has 1 to %d steps (the limit on steps), but %d were asked for, and %d for reference",
			MaxSteps, c.Steps, c.ReferenceSteps)
	}
	if c.Snapshots < 0 {
		return c, fmt.Errorf("snapshots must not be negative, but is %d", c.Snapshots)
	}
	if min(c.Delay, c.Jitter) < 0 || max(c.Delay, c.Jitter) > MaxSteps {
		return c, fmt.Errorf("delay and jitter must be 0 to %d steps, not %d and %d", MaxSteps, c.Delay, c.Jitter)
	}
	if c.Alpha != nil && c.BestResponse {
		return c, errors.New("alpha is the size of a gradient step, and best responses take none: set reach instead")
	}
	c.Snapshots = min(c.Snapshots, c.Steps+1)
	return c, cmp.Or(c.Policy.validate(), c.Penalty.Validate(), checkShare("reach", c.Reach),
		checkShare("loss", c.Loss), checkShare("dropout", c.Dropout), checkShare("rejoin", c.Rejoin),
		checkShare("pace", c.Pace), checkShare("outage", c.Outage), checkShare("repair", c.Repair),
		c.Alpha.validate("alpha"), c.Beta.validate("beta"))
}

// lockstep reports whether every agent sees all its neighbours' actions in every step. The settings must be complete.
func (s *Settings) lockstep() bool {
	return s.Delay == 0 && s.Jitter == 0 && s.Pace == 1 && s.Outage == 0
}

func checkShare(name string, p float64) error {
	if !(p >= 0 && p <= 1) {
		return fmt.Errorf("%s must lie between 0 and 1, not %g", name, p)
	}
	return nil
}

// validate checks the world for a run on one machine.
func (w *World) validate(s Settings) error { return w.validateForParts(s, 1) }

// validateForParts checks the world for a machine that holds one of so many parts.
func (w *World) validateForParts(s Settings, parts int) error {
	if w == nil || w.Payoffs == nil || len(w.Theta) == 0 {
		return errors.New("a world needs payoffs and a true θ")
	}
	if err := w.Stage.Validate(); err != nil {
		return err
	}
	if !(w.Curvature >= 0) || math.IsInf(w.Curvature, 1) {
		return fmt.Errorf("curvature must be positive and finite, not %g", w.Curvature)
	}
	n := w.Stage.Network.Agents()
	if parts < 1 || parts > min(n, MaxParts) {
		return fmt.Errorf("%d agents can be split into 1 to %d parts, not %d", n, min(n, MaxParts), parts)
	}
	if err := limit.CheckMemory(fmt.Sprintf("learning with %d agents", n/parts), w.bytes(s)/float64(parts)); err != nil {
		return err
	}
	if m := w.FeatureBounds; len(m) > 1 && len(m) != n || slices.ContainsFunc(m, func(v float64) bool { return !(v >= 0) }) {
		return fmt.Errorf("give one feature bound, or one for each of the %d agents, and none negative", n)
	}
	if s.Policy == Full {
		return nil
	}
	priorsFit := len(w.Priors) == 1 || len(w.Priors) == n
	if w.Sensor == nil || !priorsFit {
		return fmt.Errorf("the policy %s needs a sensor, and one prior or one for each of the %d agents", s.Policy, n)
	}
	for n, p := range w.Priors {
		if p == nil || p.Len() != len(w.Theta) {
			return fmt.Errorf("prior %d is no belief over the %d entries of θ", n, len(w.Theta))
		}
	}
	return nil
}

// bytes estimates the memory of one run, with its stage.
func (w *World) bytes(s Settings) float64 {
	dim, k := float64(w.Stage.Dim), float64(len(w.Theta))
	// These count words. An agent has four for each entry of θ (the truth, its guess and its belief's
	// two), its home, action, gradient and snapshots, and fifteen for its message and bookkeeping.
	// An arc has its multiplier, its indices and the neighbour's action. A step adds to four series.
	perAgent, perArc := 15+4*k+dim*float64(3+s.Snapshots), 4+dim
	if s.BestResponse {
		perAgent += 4 + 4*dim
	}
	if s.TrackBeliefs {
		perAgent += 2 * k
	}
	if !s.lockstep() {
		// A message waits for its delay, and then for its reader to wake. Queues grow by doubling.
		waiting := min(float64(s.Delay+s.Jitter)+1-math.Log(s.Pace), float64(s.Steps))
		perAgent, perArc = perAgent+9, perArc+8+dim+2*waiting*(8+dim)
	}
	return 8 * (perAgent*float64(w.Stage.Network.Agents()) + perArc*float64(len(w.Stage.Network.Neighbours())) + 4*float64(s.Steps))
}

// ofAgent returns agent n's entry of a list that holds one for all agents, or one for each.
func ofAgent[T any](list []T, n int) T { return list[min(n, len(list)-1)] }
