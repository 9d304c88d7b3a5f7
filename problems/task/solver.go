package task

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gradus-go/gradus/solvers"
)

// A Monitor follows a solve. Any of its fields may be nil.
type Monitor struct {
	// Begin is called once, with the number of starting points that will be tried.
	Begin func(starts int)
	// Step is called at each start and after each step.
	Step func(solvers.Progress)
	// Distribute gets the solve's independent runs from elsewhere, as package bench/cluster does.
	Distribute solvers.Distributor
}

// maxStarts catches a mistyped count, which would otherwise run for days.
const maxStarts = 10_000

// ForMinimize returns the settings that the Spec asks of [solvers.Minimize], and begins the monitor,
// which may be nil. It serves the Solve of a kind, which by default tries defaultStarts points.
func (s Spec) ForMinimize(defaultStarts int, monitor *Monitor) (*solvers.Settings, error) {
	method, known := map[string]solvers.Method{
		"":          nil,
		"lbfgs":     solvers.LBFGS{},
		"newton-cg": solvers.NewtonCG{},
		"gradient":  solvers.GradientDescent{Step: s.Settings.Step},
		"adam":      solvers.Adam{Step: s.Settings.Step},
	}[s.Settings.Method]
	return s.complete(&solvers.Settings{Method: method, Starts: defaultStarts}, known, monitor)
}

// ForEquilibrium is ForMinimize for [solvers.Equilibrium].
func (s Spec) ForEquilibrium(defaultStarts int, monitor *Monitor) (*solvers.Settings, error) {
	method, known := map[string]solvers.GameMethod{
		"":              0,
		"newton":        solvers.Newton,
		"extragradient": solvers.Extragradient,
		"sparse-newton": solvers.SparseNewton,
		"local-newton":  solvers.LocalNewton,
	}[s.Settings.Method]
	return s.complete(&solvers.Settings{GameMethod: method, Starts: defaultStarts}, known, monitor)
}

// complete checks the Spec's settings, and fills in those that all solvers share.
func (s Spec) complete(settings *solvers.Settings, knownMethod bool, monitor *Monitor) (*solvers.Settings, error) {
	asked := s.Settings
	takesStep := asked.Method == "gradient" || asked.Method == "adam"
	switch {
	case asked.Starts < 0 || asked.Starts > maxStarts:
		return nil, fmt.Errorf("--starts is %d; it must be from 1 to %d", asked.Starts, maxStarts)
	case asked.Step != 0 && !takesStep:
		return nil, errors.New("--step needs --method gradient or --method adam")
	case !knownMethod:
		return nil, fmt.Errorf("there is no method %q here: games take newton, sparse-newton, local-newton or extragradient, and the rest lbfgs, newton-cg, gradient, adam or, for a script, interior-point", asked.Method)
	}
	settings.Starts, settings.Seed = cmp.Or(asked.Starts, settings.Starts), s.Seed
	settings.Tolerance, settings.MaxIterations = asked.Tolerance, asked.Iterations
	if monitor != nil {
		settings.Distribute = monitor.Distribute
		if settings.Progress = monitor.Step; monitor.Begin != nil {
			monitor.Begin(settings.Starts)
		}
	}
	return settings, nil
}
