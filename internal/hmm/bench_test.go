package hmm

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/kernel"
)

const (
	fireRescue         = "S...FA ....FF .....# .#.... ...... .....B"
	behaviorComparison = "S....A ...... .#...# ...#.. .....# ...#.B"
	paperSensors       = "...33. 11133. 11133. .22444 .22444 .22..."
)

func distributions(rng *rand.Rand, rows, size int) []float64 {
	x := randomValues(rng, rows*size, 0)
	for row := range slices.Chunk(x, size) {
		floats.Scale(1/floats.Sum(row), row)
	}
	return x
}

// gridProblem walks at random on a square map with walls #, sinks A and B, and a start S.
func gridProblem(rng *rand.Rand, cells, sensors []string, types int) problem {
	side, seen := len(cells), strings.Join(sensors, "")
	n, symbols := side*side, int(slices.Max([]byte(seen))-'0')+1
	pattern := &kernel.CSR{Rows: n, Cols: n, Start: []int32{0}}
	emissions, initial := make([]float64, n*symbols), make([]float64, n)
	for s := range n {
		var next []int32
		for _, move := range [][2]int{{-1, 0}, {1, 0}, {0, -1}, {0, 1}} {
			r, c := max(0, min(s/side+move[0], side-1)), max(0, min(s%side+move[1], side-1))
			if cells[r][c] == '#' || strings.ContainsRune("#AB", rune(cells[s/side][s%side])) {
				r, c = s/side, s%side
			}
			next = append(next, int32(r*side+c))
		}
		slices.Sort(next)
		pattern.Index = append(pattern.Index, slices.Compact(next)...)
		pattern.Start = append(pattern.Start, int32(len(pattern.Index)))
		if emissions[s*symbols] = 1; seen[s] != '.' {
			emissions[s*symbols], emissions[s*symbols+int(seen[s]-'0')] = 0.1, 0.9
		}
	}
	initial[strings.Index(strings.Join(cells, ""), "S")] = 1
	fixed := Params{nil, slices.Repeat(emissions, types), slices.Repeat(initial, types)}
	p := problem{Structure{Types: types, States: n, Symbols: symbols, Pattern: pattern, Fixed: fixed}, fixed}
	for k := range types * n {
		p.params.Transitions = append(p.params.Transitions, distributions(rng, 1, len(columns(pattern, int32(k%n))))...)
	}
	return p
}

// randomGrid starts in the middle of a map whose sensors each watch scattered 4×4 blocks.
func randomGrid(rng *rand.Rand, side, types int) problem {
	blocks := make([]byte, side*side/16)
	for b := range blocks {
		blocks[b] = oneOf(rng, []byte("..123456")...)
	}
	terrain := []byte(strings.Repeat(".", 44) + "#####A")
	var cells, sensors []string
	for r := range side {
		row, seen := make([]byte, side), make([]byte, side)
		for c := range side {
			row[c], seen[c] = oneOf(rng, terrain...), blocks[r/4*(side/4)+c/4]
		}
		if r == side/2 {
			copy(row[side/2-1:], ".S.")
		}
		cells, sensors = append(cells, string(row)), append(sensors, string(seen))
	}
	return gridProblem(rng, cells, sensors, types)
}

func denseProblem(rng *rand.Rand, states, symbols, types int) problem {
	fixed := Params{nil, distributions(rng, types*states, symbols), distributions(rng, types, states)}
	p := problem{Structure{Types: types, States: states, Symbols: symbols, Pattern: nil, Fixed: fixed}, fixed}
	p.params.Transitions = distributions(rng, types*states, states)
	return p
}

type workload struct {
	name string
	problem
	count, length int
}

func workloads() []workload {
	rng := rand.New(rand.NewPCG(7, 7))
	return []workload{
		{"fire-rescue", gridProblem(rng, strings.Fields(fireRescue), strings.Fields(paperSensors), 2), 2000, 12},
		{"city", randomGrid(rng, 32, 5), 1000, 40},
		{"region", randomGrid(rng, 200, 2), 16, 10},
		{"dense", denseProblem(rng, 128, 8, 3), 2000, 20},
	}
}

func (w workload) draw() (sequences []float64) {
	rng := rand.New(rand.NewPCG(3, 3))
	choose := func(weights []float64) (k int) {
		for u := rng.Float64() - weights[0]; u >= 0 && k < len(weights)-1; u -= weights[k] {
			k++
		}
		return k
	}
	for k := range w.count {
		p := w.ofType(w.params, k%w.Types)
		state := choose(p.Initial)
		for range w.length {
			sequences = append(sequences, float64(choose(p.Emissions[state*w.Symbols:][:w.Symbols])))
			if w.Pattern == nil {
				state = choose(p.Transitions[state*w.States:][:w.States])
			} else {
				next := columns(w.Pattern, int32(state))
				state = int(next[choose(p.Transitions[w.Pattern.Start[state]:][:len(next)])])
			}
		}
	}
	return sequences
}

// batchRun returns a function that computes the log-likelihoods and a gradient.
func (w workload) batchRun(t testing.TB) func() [2][]float64 {
	b, sequences, grad := must(NewBatch(w.Structure, w.count, w.length)), w.draw(), w.varying()
	logLik, cotangent := make([]float64, w.Types*w.count), slices.Repeat([]float64{1}, w.Types*w.count)
	return func() [2][]float64 {
		if err := b.Forward(logLik, w.params, sequences); err != nil {
			t.Fatal(err)
		}
		b.Backward(grad, w.params, sequences, cotangent)
		return [2][]float64{logLik, grad.Transitions}
	}
}

// exactRun returns a function that computes all probabilities and a gradient.
func (w workload) exactRun() func() [2][]float64 {
	l := must(Enumerate(w.Structure, nil, w.length))
	e, prob, grad := must(l.NewExact()), make([]float64, w.Types*l.Len()), w.varying()
	return func() [2][]float64 {
		e.Forward(prob, w.params)
		e.Backward(grad, w.params, prob)
		return [2][]float64{prob, grad.Transitions}
	}
}

func repeat(b *testing.B, run func() [2][]float64) {
	run()
	b.ReportAllocs()
	for b.Loop() {
		run()
	}
}

func BenchmarkBatch(b *testing.B) {
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) { repeat(b, w.batchRun(b)) })
	}
}

func BenchmarkExact(b *testing.B) { repeat(b, workloads()[0].exactRun()) }

func BenchmarkEnumerate(b *testing.B) {
	w := workloads()[0]
	for b.Loop() {
		must(Enumerate(w.Structure, nil, w.length))
	}
}
