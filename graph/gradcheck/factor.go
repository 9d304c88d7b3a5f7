package gradcheck

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// A namedFactor is a number by which derivations are often wrong, and the usual cause.
type namedFactor struct {
	name  string
	value float64
	cause string
}

func (f namedFactor) String() string {
	factor := fmt.Sprintf("%.6g", f.value)
	if f.name != factor {
		factor = f.name + " = " + factor
	}
	return factor + " times the right value: " + f.cause
}

// namedFactors returns the factors to recognise in a vector of n entries, the problem's own first.
func namedFactors(constants map[string]float64, n int) []namedFactor {
	var all []namedFactor
	add := func(name string, value float64, extra, missing string) {
		all = append(all, namedFactor{name, value, extra}, namedFactor{"1/" + name, 1 / value, missing})
	}
	names := slices.Sorted(maps.Keys(constants))
	for _, name := range names {
		add(name, constants[name], "a division by "+name+" is missing, or a factor is applied twice",
			"a factor "+name+" is missing, or a division is applied twice")
	}
	add("2", 2, "a factor ½ is missing, or a symmetric term is counted twice", "the factor 2 from a square or a symmetric term is missing")
	add("ln 2", math.Ln2, "the function is in bits and the claim in nats", "the function is in nats and the claim in bits")
	add("ln 10", math.Ln10, "the function uses log₁₀ and the claim ln", "the function uses ln and the claim log₁₀")
	for _, name := range names {
		add("(1−"+name+")", 1-constants[name], "a geometric sum over "+name+" is missing, or a complement is misplaced",
			"a factor 1−"+name+" is missing")
	}
	if n > 2 {
		add(fmt.Sprint(n), float64(n), "a mean over the entries is taken for a sum", "a sum over the entries is taken for a mean")
	}
	return all
}

// describeFactor words the factor that p found, and reports whether it is a recognised one.
func describeFactor(p proportion, known []namedFactor) (text string, recognised bool) {
	switch {
	case p.admits(-1):
		return "has the wrong sign", true
	case p.admits(0):
		return "is zero, though the function changes", true
	}
	var matches []string
	for _, f := range known {
		if p.admits(f.value) {
			matches = append(matches, f.String())
		}
		if p.admits(-f.value) {
			matches = append(matches, namedFactor{"-" + f.name, -f.value, "the sign is wrong, and " + f.cause}.String())
		}
	}
	switch len(matches) {
	case 0:
		return fmt.Sprintf("is %.6g times the right value: look for a constant factor", p.value), false
	case 1:
		return "is " + matches[0], true
	}
	return "is " + matches[0] + "; or " + matches[1], true
}

// A proportion is the set of numbers α for which y ≈ α·x in every pair added, each within its error.
type proportion struct {
	low, high   float64 // the intersection of the pairs' intervals for α
	value       float64 // the ratio of the pair with the narrowest interval
	width       float64 // half the length of that interval
	neutral     float64 // the α that would be no mistake
	informative int     // the number of pairs that rule out the neutral α
}

func newProportion(neutral float64) proportion {
	return proportion{neutral: neutral, low: math.Inf(-1), high: math.Inf(1), width: math.Inf(1)}
}

// add narrows the interval to the values of α that y ± yErr and x ± xErr admit.
func (p *proportion) add(y, yErr, x, xErr float64) {
	// An x that may be zero gives no ratio. It rules out every α only
	// if y is too large for even this factor to explain.
	const largestFactor = 1e3
	if mayBeZero := math.Abs(x) <= 2*xErr; mayBeZero {
		if math.Abs(y) > yErr+largestFactor*xErr {
			p.low, p.high = math.Inf(1), math.Inf(-1)
		}
		return
	}
	ratio := y / x
	width := (yErr + math.Abs(ratio)*xErr) / (math.Abs(x) - xErr)
	p.low, p.high = max(p.low, ratio-width), min(p.high, ratio+width)
	if math.Abs(ratio-p.neutral) > width {
		p.informative++
	}
	if width < p.width {
		p.value, p.width = ratio, width
	}
}

// holds reports whether some α other than the neutral one fits every pair.
func (p proportion) holds() bool { return p.informative > 0 && p.low <= p.high }

// admits reports whether alpha fits every pair, and the neutral α does not.
func (p proportion) admits(alpha float64) bool {
	return p.informative > 0 && p.low <= alpha && alpha <= p.high
}
