package solvers

import "math"

const (
	// restoringBarrier is the first μ of the restoration phase, relative to its objective.
	restoringBarrier = 1e-2
	// restoredBarrier is the μ, relative to that objective, at which the phase has found its minimum.
	restoredBarrier = 1e-9
	// enoughRestored is the factor by which the phase must lower the violation.
	enoughRestored = 0.9
)

// beginRestoring turns from the objective to the violation of the constraints.
func (ip *interiorPoint) beginRestoring() error {
	here := ip.merit(ip.at)
	ip.filter.add(here)
	ip.restoration = &restoration{rho: normInf(ip.at.c), violation: here.violation, mu: ip.mu}
	ip.setBarrier(restoringBarrier * ip.restoration.rho)
	return ip.observe()
}

// restored reports whether the main phase can go on from the iterate.
func (ip *interiorPoint) restored() bool {
	r := ip.restoration
	here := merit{violation: ip.violation(ip.at), value: ip.at.value + ip.barrierTerm(ip.at, r.mu)}
	return here.violation <= enoughRestored*r.violation && ip.filter.admits(here)
}

func (ip *interiorPoint) endRestoring() {
	ip.setBarrier(ip.restoration.mu)
	ip.restoration = nil
	ip.system.estimateMultipliers(ip.at)
}

// setBarrier begins a phase at μ, with the multipliers of the bounds on the central path, but no more than plausible.
func (ip *interiorPoint) setBarrier(mu float64) {
	const plausible = 1e3
	ip.mu, ip.idle, ip.lowestError = mu, 0, math.Inf(1)
	for at, gap := range ip.at.gap {
		ip.at.z[at] = min(mu/gap, plausible)
	}
}

// giveUpRestoring ends a phase that can lower the violation no further.
func (ip *interiorPoint) giveUpRestoring() error {
	if ip.judge.farFromFeasible {
		ip.status = Infeasible
	}
	return errNoProgress
}
