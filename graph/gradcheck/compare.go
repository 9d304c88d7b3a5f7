package gradcheck

import (
	"fmt"
	"slices"
	"strings"
)

// A Route is one way of computing a vector, and its result.
type Route struct {
	Name   string
	Values []float64
}

// refereeName is the name under which finite differences appear among the routes.
const refereeName = "finite"

// Compare judges two or more routes to the same vector, which may hold values or derivatives.
// Routes a and b agree when, in every entry,
//
//	|a[i] − b[i]| ≤ Tolerance·max(‖a‖∞, ‖b‖∞) + Absolute
//
// and the check passes if all do. Equal infinities agree; NaN agrees with nothing. If more routes
// agree with one than with any rival, the others are named in Report.Odd. The entries and the
// diagnosis are those of the first route that dissents, so list the most trusted route first.
func Compare(routes []Route, settings *Settings) *Report {
	s := settings.withDefaults(routeTolerance)
	if err := validateRoutes(routes, 2, &s); err != nil {
		return aborted(BadInput, err)
	}
	r := compare(routes, &s)
	if settings != nil {
		r.tolerance = settings.Tolerance
	}
	return r
}

// CompareGradients is [Compare] for one or more routes to the gradient of f at x, with finite
// differences as the referee, named "finite". The differences must agree within their own error,
// and they decide which routes are wrong, even against a majority.
func CompareGradients(f Func, routes []Route, x []float64, settings *Settings) *Report {
	s := settings.withDefaults(routeTolerance)
	if err := validateRoutes(routes, 1, &s); err != nil {
		return aborted(BadInput, err)
	}
	r, scale := referee(f, routes[0], x, s)
	if r.Err != nil {
		return r
	}
	s.Absolute += s.Tolerance * scale // near an optimum, a gradient is what larger terms leave over
	among := compare(routes, &s)
	if among.Err != nil {
		return among
	}
	if r.Verdict == Fail || among.Verdict == Fail {
		r = arbitrate(f, routes, x, s, r, among)
	} else {
		r.Worst = max(r.Worst, among.Worst)
	}
	r.Routes = append(slices.Clone(among.Routes), refereeName)
	return r
}

// referee checks one route by differences. It also returns the steepest slope that f showed.
func referee(f Func, route Route, x []float64, s Settings) (*Report, float64) {
	s.Absolute += s.Tolerance * maxNorm(route.Values)
	j, failed := newGradientJudge(f, route.Values, x, s)
	if failed != nil {
		return failed, 0
	}
	j.rounding = 0
	j.tryAll()
	var scale float64
	for _, t := range j.trials {
		if !t.Kink && t.Error < t.Secant {
			scale = max(scale, t.Secant)
		}
	}
	r := j.gradientReport()
	if r.Verdict == Pass && scale > 0 && r.Directions == 0 {
		r.Worst = worstGap(r.Entries) / max(scale, maxNorm(route.Values))
	}
	return r, scale
}

// arbitrate has the referee judge every route that differs from the first, whose report is given.
func arbitrate(f Func, routes []Route, x []float64, s Settings, first, among *Report) *Report {
	var refuted *Report
	var odd []string
	for _, route := range routes {
		r := first
		if !s.agree(routes[0], route) {
			if r, _ = referee(f, route, x, s); r.Err != nil {
				return r
			}
		}
		if r.Verdict == Fail {
			if odd = append(odd, route.Name); refuted == nil {
				refuted = r
			}
		}
	}
	switch {
	case refuted != nil:
		refuted.blame(odd)
		return refuted
	case first.Reason == Kink: // each route may have chosen a valid subgradient of its own
		return first
	}
	among.Taylor, among.Evaluations = first.Taylor, first.Evaluations
	among.note("the routes differ by less than finite differences can resolve")
	return among
}

func validateRoutes(routes []Route, least int, s *Settings) error {
	if len(routes) < least {
		return fmt.Errorf("%d routes are too few to compare: give at least %d", len(routes), least)
	}
	for _, r := range routes {
		if first := routes[0]; len(r.Values) != len(first.Values) {
			return fmt.Errorf("route %s has %d entries, but %s has %d", r.Name, len(r.Values), first.Name, len(first.Values))
		}
	}
	return s.validate(len(routes[0].Values))
}

// compare takes a vote among the routes. The report's entries set the leader beside the first route
// that disagrees with it or, if none does, the route that is furthest from it.
func compare(routes []Route, s *Settings) *Report {
	if err := reserve(len(routes[0].Values), bytesPerEntry); err != nil {
		return aborted(Stopped, err)
	}
	leader, decided := s.leader(routes)
	var names, odd []string
	var shown Route
	var worst, shownGap float64
	for i, route := range routes {
		names = append(names, route.Name)
		gap := relativeGap(leader, route)
		if !s.agree(leader, route) {
			if odd = append(odd, route.Name); len(odd) == 1 {
				shown = route
			}
		} else if len(odd) == 0 && gap >= shownGap {
			shown, shownGap = route, gap
		}
		for _, other := range routes[:i] {
			worst = max(worst, relativeGap(other, route))
		}
	}
	r := newReport(s.sideBySide(shown, leader), s.layout())
	r.Routes, r.Worst = names, worst
	if r.Verdict == Fail {
		r.Diagnosis = diagnose(r.Entries, shown.Values, s, nil)
		if decided {
			r.blame(odd)
		} else {
			r.Diagnosis.Text = fmt.Sprintf("%s and %s disagree; taking %[2]s as right, %s", shown.Name, leader.Name, r.Diagnosis.Text)
		}
	}
	return r
}

// leader returns the first route with the most support, and whether no rival has as much.
func (s *Settings) leader(routes []Route) (leader Route, decided bool) {
	most := -1
	for _, a := range routes {
		support := 0
		for _, b := range routes {
			if s.agree(a, b) {
				support++
			}
		}
		if support > most {
			leader, most, decided = a, support, support > 0
		} else if support == most && !s.agree(a, leader) {
			decided = false
		}
	}
	return leader, decided
}

// blame records the routes that are wrong, and names them in the diagnosis.
func (r *Report) blame(odd []string) {
	r.Odd = odd
	if len(odd) == 1 {
		r.Diagnosis.Text = fmt.Sprintf("%s is the odd one out: %s", odd[0], r.Diagnosis.Text)
	} else {
		r.Diagnosis.Text = fmt.Sprintf("%s are wrong; in %s, %s", strings.Join(odd, ", "), odd[0], r.Diagnosis.Text)
	}
}

// allowance returns the gap allowed between entries of two routes.
func (s *Settings) allowance(a, b Route) float64 {
	return s.Tolerance*max(maxNorm(a.Values), maxNorm(b.Values)) + s.Absolute
}

func (s *Settings) agree(a, b Route) bool { return largestGap(a, b) <= s.allowance(a, b) }

func largestGap(a, b Route) (gap float64) {
	for i, v := range a.Values {
		gap = max(gap, Entry{Claimed: v, Reference: b.Values[i]}.gap())
	}
	return gap
}

func relativeGap(a, b Route) float64 {
	if gap := largestGap(a, b); gap > 0 {
		return gap / max(maxNorm(a.Values), maxNorm(b.Values))
	}
	return 0
}

func worstGap(entries []Entry) (gap float64) {
	for _, e := range entries {
		gap = max(gap, e.gap())
	}
	return gap
}

func (s *Settings) sideBySide(claimed, reference Route) []Entry {
	allowed := s.allowance(claimed, reference)
	referenceError := s.allowance(reference, reference)
	entries := make([]Entry, len(claimed.Values))
	for i, v := range claimed.Values {
		entries[i] = Entry{Index: i, Claimed: v, Reference: reference.Values[i], Error: referenceError, Verdict: Pass}
		if entries[i].gap() > allowed {
			entries[i].Verdict = Fail
		}
	}
	return entries
}
