package learn

import "math/rand/v2"

// The uses of randomness. Each has its own stream, so that two runs with one seed
// and different settings have common random numbers, which makes their difference less noisy.
const (
	activity = iota
	guessing
	sensing
	losing
	uses
)

// The uses of randomness by an imperfect network. They draw from networkStreams.
const (
	pacing = iota
	waking
	delaying
	failing
)

// streams gives each agent random numbers that depend on the seed, the step and the use alone,
// and not on the order in which the agents are visited, or on the part that holds them.
type streams struct {
	key    uint64
	source rand.PCG
	rng    *rand.Rand
}

func newStreams(seed uint64, t int) *streams {
	s := &streams{key: mix(mix(seed) + uint64(t))}
	s.rng = rand.New(&s.source)
	return s
}

// networkStreams returns streams that are independent of those of newStreams.
func networkStreams(seed uint64, t int) *streams { return newStreams(^mix(seed), t) }

// of returns the stream of agent or edge n for one use. It is valid until the next call.
func (s *streams) of(n, use int) *rand.Rand {
	stream := mix(s.key + uint64(n*uses+use))
	s.source.Seed(stream, s.key^mix(stream))
	return s.rng
}

// mix is the SplitMix64 finaliser, which sends neighbouring numbers far apart.
func mix(z uint64) uint64 {
	z += 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}
