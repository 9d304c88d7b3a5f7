package bench

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestRoutesOfOneEngineNeedAnIndependentWitness(t *testing.T) {
	// The value is 3x, and the route claims the given slope.
	line := func(name, engine string, slope float64) Route {
		return Route{Name: name, Engine: engine, Setup: func() (Func, error) {
			return func(grad, x []float64) (float64, error) {
				copy(grad, []float64{slope})
				return 3 * x[0], nil
			}, nil
		}}
	}
	run := func(routes []Route, witnesses ...Route) (*Report, error) {
		return Run(t.Context(), Problem{X: []float64{1}, Routes: routes, Witnesses: witnesses}, &Settings{Time: time.Microsecond})
	}
	a, b, independent := line("a", "shared", 4), line("b", "shared", 4), line("c", "", 3)
	if _, err := run([]Route{a, b}, independent); !errors.Is(err, ErrDisagree) {
		t.Errorf("two routes with one mistake give %v", err)
	}
	if _, err := run([]Route{a}, b, independent); !errors.Is(err, ErrDisagree) {
		t.Errorf("a witness with the same mistake gives %v", err)
	}
	refusing := Route{Name: "c", Setup: func() (Func, error) { return nil, errors.New("too large") }}
	if report, err := run([]Route{a}, refusing, b); err != nil || !strings.Contains(report.Verification, "no independent route ran") {
		t.Errorf("with no independent witness: %+v and %v", report, err)
	}
}
