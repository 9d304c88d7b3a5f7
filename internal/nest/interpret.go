package nest

import "github.com/gradus-go/gradus/internal/kernel"

const (
	// blockLanes is how many turns of the innermost loop the interpreter takes at once. That many make
	// the dispatch of an instruction cheap, and still keep the live registers in the first-level cache.
	blockLanes = 256

	// maxLoops bounds the depth of a nest: every loop but the tiled one has at least two turns, and an
	// array has fewer than 2³¹ elements. A matrix product's domain spans up to three arrays.
	maxLoops = 64
)

// An interpreted nest gives each instruction a register of blockLanes numbers, which is free again
// after the last instruction that reads it.
type interpreted struct {
	*Nest
	registers []int  // the offset of each instruction's, in the workspace
	uniform   []bool // the instruction's value is the same in every lane, and is held once
	words     int
}

func newInterpreted(n *Nest) *interpreted {
	m := &interpreted{Nest: n, registers: make([]int, len(n.Body)), uniform: make([]bool, len(n.Body))}
	if len(n.Loops) == 0 {
		m.words = len(n.Body)
		return m
	}
	lastUse := make([]int, len(n.Body))
	for i := range n.Body {
		for _, a := range n.Body[i].Operands() {
			lastUse[a] = i
		}
	}
	var free []int
	for i := range n.Body {
		in := &n.Body[i]
		if in.Kind != Store && in.Kind != Accumulate {
			if last := len(free) - 1; last >= 0 {
				m.registers[i], free = free[last], free[:last]
			} else {
				m.registers[i], m.words = m.words, m.words+blockLanes
			}
		}
		m.uniform[i] = in.Kind != Load || in.Access.innerStride() == 0
		for _, a := range in.Operands() {
			m.uniform[i] = m.uniform[i] && m.uniform[a]
			if lastUse[a] == i {
				free, lastUse[a] = append(free, m.registers[a]), -1
			}
		}
	}
	return m
}

// A position is where the loops of a running nest stand.
type position struct {
	slots               [][]float64
	firstRow, tileStart int
	counters            []int
}

// at returns the array from the element that an access names.
func (p *position) at(a *Access) []float64 {
	k := a.start(p.firstRow, p.tileStart)
	for l, stride := range a.Strides {
		k += stride * p.counters[l]
	}
	return p.slots[a.Slot][k:]
}

func (m *interpreted) run(w *Workspace, slots [][]float64, first, end int) {
	words := w.reserve(m.words)
	if len(m.Loops) == 0 {
		m.runOnce(words, slots)
		return
	}
	var counts, counters [maxLoops]int
	p := position{slots, max(first, m.From), first, counters[:]}
	for l, loop := range m.Loops {
		if counts[l] = loop.Count; loop.Tiled {
			counts[l] *= min(end, m.To) - p.firstRow
		}
		if counts[l] <= 0 {
			return
		}
	}
	inner := len(m.Loops) - 1
	for {
		m.runBlock(words, &p, min(blockLanes, counts[inner]-counters[inner]))
		counters[inner] += blockLanes
		for l := inner; counters[l] >= counts[l]; l-- { // carry, as an odometer does
			if l == 0 {
				return
			}
			counters[l] = 0
			counters[l-1]++
		}
	}
}

// runOnce runs a body that has no loops around it, with one word for each instruction.
func (m *interpreted) runOnce(values []float64, slots [][]float64) {
	for i := range m.Body {
		switch in := &m.Body[i]; in.Kind {
		case Constant:
			values[i] = in.Value
		case Load:
			values[i] = slots[in.Access.Slot][in.Access.Offset]
		case Apply:
			switch a, b := values[in.Args[0]], values[in.Args[1]]; { // the commonest functions skip the call
			case in.Code == kernel.Add:
				values[i] = a + b
			case in.Code == kernel.Mul || in.Code == kernel.MulZero && a != 0:
				values[i] = a * b
			default:
				values[i] = kernel.Apply(in.Code, a, b, values[in.Args[2]])
			}
		case Store:
			slots[in.Access.Slot][in.Access.Offset] = values[in.Args[0]]
		case Accumulate:
			total := &slots[in.Access.Slot][in.Access.Offset]
			*total = kernel.Apply(in.Code, *total, values[in.Args[0]], 0)
		}
	}
}

// runBlock runs the body on consecutive turns of the innermost loop.
func (m *interpreted) runBlock(words []float64, p *position, lanes int) {
	register := func(i int32) []float64 {
		if m.uniform[i] {
			return words[m.registers[i]:][:1]
		}
		return words[m.registers[i]:][:lanes]
	}
	// A load of consecutive elements is read where it lies.
	value := func(i int32) []float64 {
		if in := &m.Body[i]; in.Kind == Load && in.Access.innerStride() == 1 {
			return p.at(in.Access)[:lanes]
		}
		return register(i)
	}
	for i := range m.Body {
		switch in := &m.Body[i]; in.Kind {
		case Constant:
			words[m.registers[i]] = in.Value
		case Load:
			if stride := in.Access.innerStride(); stride != 1 {
				dst, src := register(int32(i)), p.at(in.Access)
				for k := range dst {
					dst[k] = src[k*stride]
				}
			}
		case Apply:
			var args [3][]float64
			for k, a := range in.Operands() {
				args[k] = value(a)
			}
			kernel.Map(in.Code, register(int32(i)), args[0], args[1], args[2])
		default:
			writeLanes(in, p.at(in.Access), value(in.Args[0]), lanes)
		}
	}
}

// writeLanes stores or accumulates the lanes of src, which holds one number if they are all the same.
func writeLanes(in *Instruction, dst, src []float64, lanes int) {
	stride, step := in.Access.innerStride(), min(1, len(src)-1)
	switch {
	case stride == 1 && in.Kind == Store:
		kernel.Map(kernel.Copy, dst[:lanes], src, nil, nil)
	case stride == 1:
		kernel.Map(in.Code, dst[:lanes], dst[:lanes], src, nil)
	case in.Kind == Store:
		for k := range lanes {
			dst[k*stride] = src[k*step]
		}
	case stride == 0 && in.Code == kernel.Add && len(src) == lanes:
		dst[0] += kernel.Sum(src)
	case in.Code == kernel.Add:
		for k := range lanes {
			dst[k*stride] += src[k*step]
		}
	default:
		for k := range lanes {
			dst[k*stride] = max(dst[k*stride], src[k*step])
		}
	}
}
