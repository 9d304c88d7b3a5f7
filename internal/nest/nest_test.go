package nest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gradus-go/gradus/internal/kernel"
)

// reference runs a nest one turn and one instruction at a time.
func reference(n *Nest, slots [][]float64, first, end int) {
	firstRow, counters, values := max(first, n.From), make([]int, len(n.Loops)), make([]float64, len(n.Body))
	at := func(a *Access) *float64 {
		k := a.Offset + a.Row*firstRow
		if a.Local {
			k -= a.Row * first
		}
		for l, c := range counters {
			k += c * a.Strides[l]
		}
		return &slots[a.Slot][k]
	}
	var run func(level int)
	run = func(level int) {
		if level < len(n.Loops) {
			count := n.Loops[level].Count
			if n.Loops[level].Tiled {
				count *= min(end, n.To) - firstRow
			}
			for counters[level] = 0; counters[level] < count; counters[level]++ {
				run(level + 1)
			}
			return
		}
		for i, in := range n.Body {
			switch x := values[in.Args[0]]; in.Kind {
			case Constant:
				values[i] = in.Value
			case Load:
				values[i] = *at(in.Access)
			case Apply:
				values[i] = kernel.Apply(in.Code, x, values[in.Args[1]], values[in.Args[2]])
			case Store:
				*at(in.Access) = x
			case Accumulate:
				*at(in.Access) = kernel.Apply(in.Code, *at(in.Access), x, 0)
			}
		}
	}
	run(0)
}

var awkward = []float64{0, math.Copysign(0, -1), 1, -1, 0.5, 2, 1e-310, -800, 1e17, 1e300, math.Inf(1), math.Inf(-1), math.NaN()}

// randomNest returns a nest and its slots, one for each access. Bodies are long enough to spill
// registers, and have more pointers and reductions than there are registers for.
func randomNest(rng *rand.Rand) (*Nest, [][]float64) {
	const rows = 40
	pick := func(from ...int) int { return from[rng.IntN(len(from))] }
	n, tiled := &Nest{From: rng.IntN(4), To: rows - rng.IntN(4)}, -1
	var counts []int
	for l := range rng.IntN(4) {
		loop := Loop{Count: pick(2, 3, 4, 5)}
		counts = append(counts, loop.Count)
		if tiled < 0 && rng.IntN(3) == 0 {
			loop, tiled, counts[l] = Loop{Count: 1, Tiled: true}, l, rows
		}
		n.Loops = append(n.Loops, loop)
	}
	if inner := len(counts) - 1; inner >= 0 && inner != tiled {
		counts[inner] = pick(3, 7, 8, 9, 16, 31, 32, 33, 64, 71, 300)
		n.Loops[inner].Count = counts[inner]
	}
	number := func() float64 {
		if rng.IntN(200) == 0 {
			return awkward[rng.IntN(len(awkward))]
		}
		return rng.NormFloat64()
	}
	var slots [][]float64
	gaps := rng.IntN(2) == 0
	access := func(mayRepeat bool) *Access {
		a, size := &Access{Slot: len(slots), Offset: rng.IntN(3), Strides: make([]int, len(counts)), Local: rng.IntN(2) == 0}, 1
		if gaps {
			size = pick(1, 1, 3)
		}
		for l := len(counts) - 1; l >= 0; l-- {
			if !mayRepeat || rng.IntN(3) > 0 {
				a.Strides[l], size = size, size*counts[l]
			}
		}
		if tiled >= 0 {
			a.Row = a.Strides[tiled]
		}
		data := make([]float64, size+3)
		for i := range data {
			data[i] = number()
		}
		slots = append(slots, data)
		return a
	}
	n.Body = []Instruction{{Kind: Load, Access: access(true)}}
	results := []int32{0}
	for range pick(2, 6, 20, 150) {
		in := Instruction{}
		for k := range in.Args {
			in.Args[k] = results[rng.IntN(len(results))]
		}
		switch choice := rng.IntN(12); {
		case choice == 0:
			in.Kind, in.Value = Constant, number()
		case choice < 3:
			in.Kind, in.Access = Load, access(true)
		case choice == 3:
			in.Kind, in.Access = Store, access(false)
		case choice < 7:
			in.Kind, in.Code, in.Access = Accumulate, []kernel.Code{kernel.Add, kernel.Max}[rng.IntN(2)], access(true)
		default:
			in.Kind, in.Code = Apply, kernel.Code(rng.IntN(int(kernel.Where)+1))
		}
		if in.Kind <= Apply {
			results = append(results, int32(len(n.Body)))
		}
		n.Body = append(n.Body, in)
	}
	return n, slots
}

// Stores and maxima must match the reference exactly. A sum may differ by its order of addition, which
// the same sum of absolute values bounds.
func TestEveryBackEndMatchesTheReference(t *testing.T) {
	clone := func(slots [][]float64, f func(float64) float64) (out [][]float64) {
		for _, s := range slots {
			out = append(out, slices.Clone(s))
			for i, v := range s {
				out[len(out)-1][i] = f(v)
			}
		}
		return out
	}
	same := func(v float64) float64 { return v }
	trials := 400
	if testing.Short() {
		trials = 60
	}
	for seed := range uint64(trials) {
		rng := rand.New(rand.NewPCG(seed, 0))
		n, slots := randomNest(rng)
		first, end := rng.IntN(6), 1+rng.IntN(40)
		want, bound := clone(slots, same), clone(slots, same)
		reference(n, want, first, end)

		absolute, isSum := *n, make([]bool, len(slots))
		absolute.Body = slices.Clone(n.Body)
		for _, in := range n.Body {
			if in.Kind == Accumulate && in.Code == kernel.Add {
				isSum[in.Access.Slot], bound[in.Access.Slot] = true, clone(slots, math.Abs)[in.Access.Slot]
				twice := Instruction{Kind: Accumulate, Code: kernel.Add, Args: [3]int32{int32(len(absolute.Body))}, Access: in.Access}
				absolute.Body = append(absolute.Body, Instruction{Kind: Apply, Code: kernel.Abs, Args: in.Args}, twice, twice)
			}
		}
		reference(&absolute, bound, first, end)

		routines := map[string]*Routine{"the interpreter": Compile([][]*Nest{{n}}, true)[0]}
		for lanes := 4; lanes <= kernel.Lanes(); lanes *= 2 {
			if code := assemble([][]*Nest{{n}}, lanes); code != nil {
				routines[fmt.Sprint(lanes, " lanes")] = &Routine{machine: code[0]}
			}
		}
		for name, routine := range routines {
			got := clone(slots, same)
			routine.Run(new(Workspace), got, first, end)
			for s := range got {
				for i, g := range got[s] {
					w := want[s][i]
					if g != w && !(math.IsNaN(g) && math.IsNaN(w)) && !(isSum[s] && !(math.Abs(g-w) > 1e-13*bound[s][i])) {
						t.Fatalf("seed %d, %s: slot %d holds %v at %d, want %v", seed, name, s, g, i, w)
					}
				}
			}
		}
	}
}
