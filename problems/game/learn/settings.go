package learn

import (
	"cmp"
	"errors"
	"fmt"
	"math"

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
}

// Settings say how agents learn. The zero value is 60 gradient steps of Thompson sampling
// under the augmented rule, with every message delivered.
type Settings struct {
	Steps   int    // T; zero means 60
	Policy  Policy // empty means Thompson
	Penalty model.Penalty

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

	// ReferenceSteps is the length of the long runs with which Assess estimates
	// equilibrium welfare. Zero means 2,000, and a negative number skips them.
	ReferenceSteps int
	// Snapshots is the number of evenly spaced steps, the first and last among
	// them, at which all actions are recorded.
	Snapshots int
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
	if c.Steps < 0 || max(c.Steps, c.ReferenceSteps) > MaxSteps {
		return c, fmt.Errorf("a run has 1 to %d steps (the limit on steps), but %d were asked for, and %d for reference",
			MaxSteps, c.Steps, c.ReferenceSteps)
	}
	if c.Snapshots < 0 {
		return c, fmt.Errorf("snapshots must not be negative, but is %d", c.Snapshots)
	}
	c.Snapshots = min(c.Snapshots, c.Steps+1)
	return c, cmp.Or(c.Policy.validate(), c.Penalty.Validate(), checkShare("reach", c.Reach),
		checkShare("loss", c.Loss), checkShare("dropout", c.Dropout), checkShare("rejoin", c.Rejoin))
}

func checkShare(name string, p float64) error {
	if !(p >= 0 && p <= 1) {
		return fmt.Errorf("%s must lie between 0 and 1, not %g", name, p)
	}
	return nil
}

func (w *World) validate(s Settings) error {
	if w == nil || w.Payoffs == nil || len(w.Theta) == 0 {
		return errors.New("a world needs payoffs and a true θ")
	}
	if err := w.Stage.Validate(); err != nil {
		return err
	}
	if !(w.Curvature >= 0) || math.IsInf(w.Curvature, 1) {
		return fmt.Errorf("curvature must be positive and finite, not %g", w.Curvature)
	}
	if err := limit.CheckMemory(fmt.Sprintf("learning with %d agents", w.Stage.Network.Agents()), w.bytes(s)); err != nil {
		return err
	}
	if s.Policy == Full {
		return nil
	}
	n := w.Stage.Network.Agents()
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
	// two), its home, action, gradient and snapshots, and a dozen for its message and bookkeeping.
	// An arc has its multiplier, its indices and the neighbour's action. A step adds to four series.
	perAgent, perArc := 12+4*k+dim*float64(3+s.Snapshots), 4+dim
	if s.BestResponse {
		perAgent += 4 + 4*dim
	}
	return 8 * (perAgent*float64(w.Stage.Network.Agents()) + perArc*float64(len(w.Stage.Network.Neighbours())) + 4*float64(s.Steps))
}

// prior returns agent n's prior.
func (w *World) prior(n int) belief.Belief { return w.Priors[min(n, len(w.Priors)-1)] }
