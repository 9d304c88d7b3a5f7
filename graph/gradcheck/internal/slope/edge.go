package slope

import "math"

// atEdge improves an estimate at the edge of the domain, where a function often begins as a power tᵖ
// with 1 < p < 2. Its chords then near the slope too slowly for any polynomial to follow, but do so
// geometrically, so Aitken's extrapolation finds the limit. Only the finest steps that stand clear
// of roundoff count, since a function may look like a power from afar and be smooth close up.
func (l *Ladder) atEdge(e Estimate) Estimate {
	if len(l.fitted[both]) > 0 {
		return e
	}
	for level := l.bottom(); level >= 0; level-- {
		nodes := l.nodes(right, level)
		if nodes == nil {
			nodes = l.nodes(left, level)
		}
		if nodes == nil {
			continue
		}
		chords := make([]float64, len(nodes))
		for i, n := range nodes {
			chords[i] = n.change / n.t
		}
		last := len(nodes) - 1
		roundoff := unitRoundoff * (math.Abs(l.value/nodes[last].t) + math.Abs(chords[last])*(1+math.Abs(l.origin/nodes[last].t)))
		if math.Abs(chords[last]-chords[last-1]) <= 1e7*roundoff {
			continue
		}
		if limit, err, ok := aitken(chords, roundoff); ok {
			e.Value, e.Error, e.Blind = limit, err, math.Inf(1)
			e.Secant = max(e.Secant, math.Abs(chords[0]))
		}
		break
	}
	return e
}

// aitken returns the limit of chords whose differences shrink by a steady ratio, if that is
// plainly slower than the 1/e of a smooth function.
func aitken(chords []float64, roundoff float64) (limit, err float64, ok bool) {
	var previous float64
	for i := 2; i < len(chords); i++ {
		d := chords[i] - chords[i-1]
		ratio := d / (chords[i-1] - chords[i-2])
		if !(0.45 < ratio && ratio < 0.99) || i > 2 && math.Abs(ratio-previous) > 0.01 {
			return 0, 0, false
		}
		next := chords[i] + d*ratio/(1-ratio)
		if i > 2 { // the limits converge no faster than the chords
			err = max(err, safety*(math.Abs(next-limit)+roundoff/(1-ratio))/(1-ratio))
		}
		limit, previous = next, ratio
	}
	return limit, err, true
}
