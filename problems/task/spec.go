package task

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"time"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/solvers"
)

// A Spec names one run. Its fields are the command's flags, and errors call them by those names.
// Two runs of one Spec on the same files give the same result, unless Time cuts them short.
//
// Its JSON form carries a version. Reading refuses a later version or an unknown key, so that no
// program silently runs something other than what was asked.
type Spec struct {
	// File is a scenario, a script, or the name of a built-in example.
	File string `json:"file"`
	// Files, unless nil, stands in for the disk; see [scenario.LoadFrom]. It is not part of the JSON form.
	Files fs.FS `json:"-"`
	// Overrides change the file, each as key.path=value; see [scenario.Load].
	Overrides []string `json:"overrides,omitempty"`
	// Seed fixes everything random. Zero is a seed like any other; the command's default is 1.
	Seed uint64 `json:"seed"`
	// Route is the way to the gradient. Empty means the task's first.
	Route route.Route `json:"route,omitempty"`
	// At gives the point of [Spec.Point]: numbers such as "1,2", one number for all entries,
	// a table file, or a saved result. Empty means the task's start.
	At string `json:"at,omitempty"`

	// Time bounds [Spec.Solve]. Zero means no bound. In JSON it is in nanoseconds.
	Time time.Duration `json:"time,omitempty"`

	Settings Settings `json:"settings,omitzero"`

	// Kind, unless nil, loads the task, and no other kind is asked. It is not part of the JSON form.
	// So a kind that runs a program, as package external's does, can never be named by a message.
	Kind Kind `json:"-"`
}

// Settings adjust a solve. The zero value of each field means the default.
type Settings struct {
	// Method is lbfgs, newton-cg, gradient, adam or, for a script, interior-point;
	// or for a game newton, sparse-newton, local-newton or extragradient.
	Method string `json:"method,omitempty"`
	// Step is the step size of gradient or adam.
	Step float64 `json:"step,omitempty"`
	// Tolerance is the residual at which to stop.
	Tolerance float64 `json:"tolerance,omitempty"`
	// Starts is the number of starting points, the given one included.
	Starts int `json:"starts,omitempty"`
	// Iterations limits the steps from each start.
	Iterations int `json:"iterations,omitempty"`
}

// specVersion is that of the JSON form. It rises when a key changes its meaning.
const specVersion = 1

type (
	specFields Spec // without the methods, which would call themselves
	storedSpec struct {
		Version int `json:"version"`
		specFields
	}
)

// MarshalJSON writes the Spec with its version.
func (s Spec) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedSpec{specVersion, specFields(s)})
}

// UnmarshalJSON reads what MarshalJSON wrote, in this release or an earlier one.
func (s *Spec) UnmarshalJSON(data []byte) error {
	var stored storedSpec
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&stored); {
	case stored.Version > specVersion:
		return fmt.Errorf("the spec has version %d, but this release of Gradus reads only up to %d: upgrade it", stored.Version, specVersion)
	case err != nil:
		return fmt.Errorf("reading a spec: %w", err)
	case stored.Version < 1:
		return fmt.Errorf(`the spec needs a version: add "version": %d`, specVersion)
	}
	*s = Spec(stored.specFields)
	return nil
}

// Point returns the point that At gives for the task, or else the task's start.
func (s Spec) Point(t Task) ([]float64, error) {
	if s.At == "" {
		return t.Start(), nil
	}
	x, err := table.Folder{Files: s.Files}.ReadPoint(s.At, "x", t.Shape()...)
	if err != nil {
		return nil, fmt.Errorf("the given point: %w", err)
	}
	allowsInfinity := TraitsOf(t).AllowsInfinity
	for k, v := range x {
		if math.IsNaN(v) || math.IsInf(v, 0) && !allowsInfinity {
			return nil, fmt.Errorf("the given point: entry %d is %v", k, v)
		}
	}
	return x, nil
}

// Solve is the task's Solve within the Spec's Time. If that passes first, it returns the best point so far
// with the status [solvers.TimeLimit], and an error that wraps [solvers.ErrNotConverged].
func (s Spec) Solve(ctx context.Context, t Task, start []float64, monitor *Monitor) (*Solution, error) {
	if s.Time < 0 {
		return nil, fmt.Errorf("--time is %v; it must be positive", s.Time)
	}
	if s.Time == 0 {
		return t.Solve(ctx, start, monitor)
	}
	bounded, cancel := context.WithTimeout(ctx, s.Time)
	defer cancel()
	solution, err := t.Solve(bounded, start, monitor)
	if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
		return solution, err
	}
	if solution == nil {
		return nil, fmt.Errorf("%w: the time limit of %v passed before there was a first point: allow more time", solvers.ErrNotConverged, s.Time)
	}
	solution.Status = solvers.TimeLimit
	return solution, fmt.Errorf("%w within the time limit of %v: allow more time, or go on from the best point", solvers.ErrNotConverged, s.Time)
}

// request returns a copy of a request, which may be nil, with the Spec's seed.
func (s Spec) request(r *gradcheck.Request) *gradcheck.Request {
	seeded := *cmp.Or(r, &gradcheck.Request{})
	seeded.Seed = s.Seed
	return &seeded
}
