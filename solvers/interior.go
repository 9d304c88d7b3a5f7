package solvers

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/limit"
)

const (
	interiorIterations = 3000 // the default limit; few problems take a hundred

	firstBarrier = 0.1
	firstPush    = 0.01 // how far the start is moved inside its bounds
	// The barrier problem is solved once its error is barrierAccuracy·μ. Then μ ← min(barrierDecay·μ, μ^barrierPower).
	barrierAccuracy = 10
	barrierDecay    = 0.2
	barrierPower    = 1.5
	fastestDecay    = 1e-3  // so that μ does not leap past a part of the objective that is far smaller than the rest
	leastBarrier    = 1e-60 // leaves room for parts of the objective that are 1e-30 of the rest
	// damping, times μ, is a cost on the gap of a one-sided bound, where the barrier alone would push for ever.
	damping = 1e-5

	// An iteration is idle if it changes nothing beyond rounding and does not lower the error.
	idleBeforeDecay, idleBeforeStall = 2, 12
	// Huge multipliers are estimated afresh after this many feasible iterates, and end the search after twice as many.
	hugePatience = 25
)

const errDegenerate diagnosis = "the multipliers grow without bound, so the gradients of the active constraints may be " +
	"linearly dependent here: the point may be near a minimum, but no multipliers can show it"

// An interiorPoint is the primal-dual interior-point method with a filter line search of Wächter and Biegler
// (Mathematical Programming 106, 2006). For a falling μ it takes Newton steps on the barrier problem
//
//	minimise φ(w) − μ·Σ log gap   subject to   c(w) = 0
//
// of a [standardForm]. If the line search fails, a restoration phase puts ‖c‖²/2ρ in place of φ and drops the
// constraints, until the filter accepts a point. If that phase converges instead, the problem is locally infeasible.
type interiorPoint struct {
	*standardForm
	system *newtonSystem
	judge  *optimalityTest

	at, trial   *primalDual
	mu          float64
	filter      filter
	restoration *restoration // nil outside that phase

	// At the iterate: the gradient of the barrier problem's Lagrangian, and the sizes of the terms of c.
	stationarity, constraintTerms []float64
	newton, correction            []float64 // steps, as (Δw, Δy)
	peakCurvature                 []float64 // the largest sum of magnitudes that each row of H has had

	firstValue  float64
	idle        int
	degenerate  int     // feasible iterates with huge multipliers
	lowestError float64 // of the barrier problem, since the last step that changed something
	status      Status
}

// A restoration holds the state of that phase.
type restoration struct {
	rho       float64 // the largest |c| at its start, which gives its objective slopes near 1
	violation float64 // at its start
	mu        float64 // of the phase that it interrupts
}

func newInteriorPoint(f Objective, x []float64, s *Settings) (*interiorPoint, error) {
	const bytesPerRow, bytesPerEntry = 800, 160 // of the Newton matrix, with all that is kept for each
	d := s.Derivatives
	rows, entries := len(x)+2*s.Constraints.count(), len(d.HessianRows)+len(d.JacobianRows)
	what := fmt.Sprintf("solvers: the interior-point method in %d variables", len(x))
	if err := limit.CheckMemory(what, bytesPerRow*float64(rows)+bytesPerEntry*float64(entries)); err != nil {
		return nil, err
	}
	form, err := newStandardForm(f, x, s)
	if err != nil {
		return nil, err
	}
	system := newNewtonSystem(form)
	if work := system.factors.Work(); d.MaxWork > 0 && work > d.MaxWork {
		return nil, fmt.Errorf("solvers: a Newton step takes %.2g multiplications, and MaxWork is %.2g: raise it, or use LBFGS", work, d.MaxWork)
	}
	return beginInteriorPoint(system, newOptimalityTest(form, x, s.Tolerance), x, firstBarrier, firstPush)
}

func beginInteriorPoint(system *newtonSystem, judge *optimalityTest, x []float64, mu, push float64) (*interiorPoint, error) {
	s := system.form
	primal := s.n + s.slacks
	ip := &interiorPoint{
		standardForm: s, system: system, judge: judge, at: s.newPoint(), trial: s.newPoint(), mu: mu,
		stationarity: make([]float64, primal), constraintTerms: make([]float64, s.m), peakCurvature: make([]float64, primal),
		newton: make([]float64, primal+s.m), correction: make([]float64, primal+s.m), lowestError: math.Inf(1),
	}
	p := ip.at
	s.placeInside(p, x, push)
	if err := s.evaluate(p); err != nil {
		return nil, startError(err)
	}
	for j := range s.slacks {
		slack := max(-p.c[j], push)
		p.w[s.n+j], p.gap[len(p.gap)-s.slacks+j] = slack, slack
		p.c[j] += slack
	}
	fill(p.z, 1)
	if err := s.differentiate(p); err != nil {
		return nil, startError(err)
	}
	system.estimateMultipliers(p)
	judge.forget()
	if err := ip.observe(); err != nil {
		return nil, startError(err)
	}
	ip.firstValue, ip.filter = p.value, newFilter(ip.violation(p))
	return ip, nil
}

// observe evaluates the Hessian at a new iterate, and judges it.
func (ip *interiorPoint) observe() error {
	p, weight := ip.at, 1.0
	if ip.restoration != nil {
		weight = 0
		floats.ScaleTo(p.y, 1/ip.restoration.rho, p.c)
	}
	if err := ip.lagrangianHessian(ip.system.hessian, p, weight, p.y); err != nil {
		return err
	}
	clear(ip.constraintTerms)
	ip.jacobian.addMagnitudes(ip.constraintTerms, p.jacobian, p.w)
	rowSums := make([]float64, len(p.w))
	ip.hessian.addSymmetricMagnitudes(rowSums, ip.system.hessian, slices.Repeat([]float64{1}, ip.n))
	for i, sum := range rowSums {
		ip.peakCurvature[i] = max(ip.peakCurvature[i], sum)
	}
	ip.judge.observe(p, ip.system.hessian)
	return nil
}

func (ip *interiorPoint) current() Progress {
	return Progress{X: ip.at.x, Value: ip.judge.latest.Value, Residual: ip.judge.latest.Residual}
}

func (ip *interiorPoint) verdict(bool) Status {
	ranAway := normInf(ip.at.w[:ip.n]) > farAway
	unbounded := ip.at.value < -farBelow*max(1, math.Abs(ip.firstValue))
	switch {
	case ip.status != running:
	case ip.restoration == nil && ip.judge.passes:
		ip.converge()
	case ranAway || unbounded:
		ip.status = Diverged
	}
	return ip.status
}

// converge ends the search, with the variables exactly on their active bounds if that passes the test too.
func (ip *interiorPoint) converge() {
	ip.status = Converged
	found, q := ip.judge.latest, ip.trial
	copy(q.w, ip.at.w)
	copy(q.y, ip.at.y)
	for at, b := range ip.bounds[:len(ip.bounds)-ip.slacks] {
		if ip.judge.isActive(b, ip.at.gap[at]) {
			q.w[b.variable] = b.at
		}
	}
	if slices.Equal(q.w, ip.at.w) || ip.evaluate(q) != nil || ip.differentiate(q) != nil {
		return
	}
	if ip.judge.observe(q, ip.system.hessian); !ip.judge.passes {
		ip.judge.latest = found
	}
}

func (ip *interiorPoint) best() *Result {
	r := *ip.judge.closest
	if ip.status != running {
		r = *ip.judge.latest
	}
	return &r
}

func (ip *interiorPoint) step() error {
	err := ip.advance()
	if err == nil || ip.status != running {
		return err
	}
	if ip.restoration == nil && ip.judge.passesWhenStuck(ip.at, ip.system.hessian) {
		ip.converge()
	}
	if errors.Is(err, errNoProgress) && ip.judge.hugeMultipliers {
		return errDegenerate
	}
	return err
}

// advance takes one step of either phase.
func (ip *interiorPoint) advance() error {
	ip.lowerBarrier()
	if ip.restoration != nil && ip.mu < restoredBarrier*normInf(ip.at.c)*normInf(ip.at.y) {
		return ip.giveUpRestoring()
	}
	before := ip.merit(ip.at)
	err := ip.newtonStep()
	switch {
	case err == nil:
	case ip.restoration != nil:
		return ip.giveUpRestoring()
	case before.violation > 0 && !ip.judge.feasible:
		return ip.beginRestoring()
	case errors.Is(err, errNoProgress) && ip.idle < idleBeforeStall:
		ip.idle += idleBeforeDecay // A lower barrier gives another step.
		return nil
	default:
		return err
	}
	ip.at, ip.trial = ip.trial, ip.at
	if ip.restoration != nil && ip.restored() {
		ip.endRestoring()
	}
	if err := ip.observe(); err != nil {
		return err
	}
	return ip.watchProgress(before)
}

// lowerBarrier lowers μ for as long as the iterate solves the barrier problem, or once if rounding keeps it from that.
func (ip *interiorPoint) lowerBarrier() {
	// Near a solution the error is all rounding. Two decays at most leave the steps time to follow μ.
	const mostDecays = 2
	for decays := 0; decays < mostDecays; decays++ {
		forced := decays == 0 && ip.idle >= idleBeforeDecay
		if !forced && ip.barrierError(ip.at) > barrierAccuracy*ip.mu {
			return
		}
		ip.mu = max(leastBarrier, fastestDecay*ip.mu, min(barrierDecay*ip.mu, math.Pow(ip.mu, barrierPower)))
		if ip.restoration == nil {
			ip.filter.entries = nil
		}
	}
}

// watchProgress counts idle iterations, and returns an error after too many in a row.
func (ip *interiorPoint) watchProgress(before merit) error {
	const enoughFall = 0.9
	after := ip.merit(ip.at)
	changed := math.Abs(after.value-before.value) > before.rounding || !ip.judge.feasible && after.violation != before.violation
	if ip.idle++; changed {
		ip.idle, ip.lowestError = 0, math.Inf(1)
	} else if err := ip.barrierError(ip.at); err < enoughFall*ip.lowestError {
		ip.idle, ip.lowestError = 0, err
	}
	if ip.restoration == nil && ip.judge.hugeMultipliers && !ip.judge.farFromFeasible {
		if ip.degenerate++; ip.degenerate == hugePatience {
			ip.setBarrier(ip.mu)
			ip.system.estimateMultipliers(ip.at)
			return ip.observe()
		}
	}
	switch {
	case ip.idle < idleBeforeStall && ip.degenerate < 2*hugePatience:
		return nil
	case ip.restoration != nil:
		return ip.giveUpRestoring()
	}
	return errNoProgress
}

// lagrangianGradient sets dst to the gradient of the phase's objective plus Jᵀy.
func (ip *interiorPoint) lagrangianGradient(dst []float64, p *primalDual) {
	if copy(dst, p.grad); ip.restoration != nil {
		clear(dst)
	}
	ip.jacobian.transposed().addProduct(dst, p.jacobian, p.y)
}

// barrierError returns the largest residual of the barrier problem's optimality conditions, less its rounding error.
func (ip *interiorPoint) barrierError(p *primalDual) float64 {
	const usualMultiplier = 100 // larger multipliers loosen the test in proportion
	residuals, terms := make([]float64, len(p.w)), ip.gradientTerms(p, p.y, ip.system.hessian)
	ip.lagrangianGradient(residuals, p)
	dual, primal := 0.0, 0.0
	for at, b := range ip.bounds {
		residuals[b.variable] -= b.sign * p.z[at]
		dual = max(dual, math.Abs(p.gap[at]*p.z[at]-ip.mu))
	}
	for i, r := range residuals {
		dual = max(dual, math.Abs(r)-roundoff*terms[i])
	}
	if ip.restoration == nil {
		for j, c := range p.c {
			primal = max(primal, math.Abs(c)-roundoff*ip.constraintTerms[j])
		}
	}
	meanMultiplier := (floats.Norm(p.y, 1) + floats.Norm(p.z, 1)) / float64(max(1, len(p.y)+len(p.z)))
	return max(primal, dual/max(1, meanMultiplier/usualMultiplier))
}
