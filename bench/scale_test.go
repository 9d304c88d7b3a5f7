package bench

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestScale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// n² and 30n meet at 30.
		s, err := Scale(t.Context(), []int{1, 10, 100, 1000, 10000}, func(size int) (Problem, error) {
			n := time.Duration(size)
			return problem(
				named("linear", squares(2, 30*n*time.Microsecond)),
				named("square", squares(2, n*n*time.Microsecond)),
			), nil
		}, &Settings{Time: time.Millisecond})
		if err != nil {
			t.Fatal(err)
		}
		linear, square := s.Curves[0], s.Curves[1]
		if !near(linear.Exponent, 1) || !near(square.Exponent, 2) || len(linear.Sizes) != 5 || !strings.HasPrefix(square.Stopped, "at 10000:") {
			t.Errorf("the curves are %+v", s.Curves)
		}
		if c := s.Crossovers; len(c) != 1 || c[0].Faster != "linear" || c[0].Slower != "square" || !near(c[0].Size, 30) {
			t.Errorf("the crossovers are %+v", c)
		}
	})
}

func TestNoiseMakesNoCrossover(t *testing.T) {
	a := Curve{Sizes: []float64{1, 2}, Seconds: []float64{1, 2}, Q1: []float64{0.5, 1}, Q3: []float64{2, 3}}
	b := a
	b.Seconds = []float64{1.5, 1.5}
	if c := crossovers(a, b); c != nil {
		t.Errorf("got %+v", c)
	}
}

func TestScaleFailures(t *testing.T) {
	build := func(size int) (Problem, error) {
		if size > 2 {
			return Problem{}, errors.New("too large")
		}
		return problem(named("a", squares(2, 0))), nil
	}
	for _, sizes := range [][]int{nil, {1}, {0, 1}, {2, 1}, {1, 1}, {3, 4}} {
		if s, err := Scale(t.Context(), sizes, build, brief); s != nil || err == nil {
			t.Errorf("the sizes %v gave %+v, %v", sizes, s, err)
		}
	}
	if s, err := Scale(t.Context(), []int{1, 2, 3}, build, brief); err == nil || len(s.Curves[0].Sizes) != 2 {
		t.Errorf("got %+v, %v, want two points and an error", s, err)
	}
}
