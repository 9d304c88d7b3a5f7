package bench

import "slices"

// A Timing describes the calls of one kind that a route made. Times are in seconds.
type Timing struct {
	Median float64
	Q1, Q3 float64 // the quartiles
	First  float64 // the first call, which counts in none of the others
	Calls  int

	Allocs, Bytes float64 // allocated on the heap by one call, on average

	Turns []Turn // in order; each is one sample for a tool such as benchstat
}

// A Turn is a run of calls between which no other route ran. Its figures are means over the calls.
type Turn struct {
	Calls                  int
	Seconds, Allocs, Bytes float64
}

// Spread returns half the distance between the quartiles, relative to the median.
func (t Timing) Spread() float64 {
	if t.Median == 0 {
		return 0
	}
	return (t.Q3 - t.Q1) / 2 / t.Median
}

// excess returns how much longer the first call took than a typical one, which is work done only once.
func (t Timing) excess() float64 { return max(0, t.First-t.Median) }

// timing summarises the calls by their median and quartiles, which a few interrupted calls do not move.
func (s *series) timing() Timing {
	t := Timing{First: s.first.total().Seconds()}
	var seconds []float64
	for _, a := range s.turns {
		for _, d := range a.Times {
			seconds = append(seconds, d.Seconds())
		}
		n := float64(len(a.Times))
		t.Turns = append(t.Turns, Turn{len(a.Times), a.total().Seconds() / n, float64(a.Allocs) / n, float64(a.Bytes) / n})
		t.Allocs += float64(a.Allocs)
		t.Bytes += float64(a.Bytes)
	}
	t.Calls = len(seconds)
	t.Allocs /= float64(t.Calls)
	t.Bytes /= float64(t.Calls)
	slices.Sort(seconds)
	t.Q1, t.Median, t.Q3 = quantile(seconds, 0.25), quantile(seconds, 0.5), quantile(seconds, 0.75)
	return t
}

// quantile interpolates between sorted values as NumPy does. Neither of gonum's rules gives the
// usual median for both odd and even counts.
func quantile(sorted []float64, p float64) float64 {
	at := p * float64(len(sorted)-1)
	i := int(at)
	return sorted[i] + (at-float64(i))*(sorted[min(i+1, len(sorted)-1)]-sorted[i])
}
