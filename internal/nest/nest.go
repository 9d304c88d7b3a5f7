// Package nest runs loop nests over strided arrays.
//
// A Nest is a few counted loops around a straight-line body, which loads numbers, applies the
// functions of package kernel to them, and stores or accumulates the results. Every address is an
// affine function of the loop counters. The innermost loop is the one that is vectorised.
//
// Arrays are named by slots: positions in a list of slices that the caller passes to each run, so that
// compiled code serves any memory. One loop may be tiled: the caller then gives the range of its
// counter at each run, and so cuts a nest into cache-sized tiles and shares them among threads.
//
// On amd64 with AVX2 or AVX-512, under Unix, nests are compiled to machine code. Elsewhere an
// interpreter runs each instruction on a few hundred lanes at a time.
package nest

import (
	"math"

	"github.com/gradus-go/gradus/internal/kernel"
)

// A Nest never stores to an address that it loads from. With no loops, its body runs once.
type Nest struct {
	Loops []Loop // from the outermost in
	Body  []Instruction

	// From and To bound the rows of the tiled loop, which covers those that lie in the tile as well.
	From, To int
}

// A Loop runs Count times or, if it is tiled, Count times for each row.
type Loop struct {
	Count int
	Tiled bool
}

// Kind says what an instruction does.
type Kind uint8

// The kinds of instruction.
const (
	Constant   Kind = iota // gives Value
	Load                   // gives the number at Access
	Apply                  // gives Code of the Args
	Store                  // writes Args[0] to Access
	Accumulate             // combines Args[0] with the number at Access, by the Code Add or Max
)

// An Instruction refers to earlier ones by their positions in the body.
type Instruction struct {
	Kind   Kind
	Code   kernel.Code
	Args   [3]int32
	Value  float64
	Access *Access
}

// Operands returns the arguments that the instruction reads.
func (in *Instruction) Operands() []int32 {
	switch in.Kind {
	case Apply:
		return in.Args[:in.Code.Arity()]
	case Store, Accumulate:
		return in.Args[:1]
	}
	return nil
}

// An Access is the element Offset + Row·firstRow + Σ Strides[l]·counter[l] of a slot. The first row is
// the first that the tiled loop covers, counted from the start of the tile if the array is Local.
type Access struct {
	Slot, Offset int
	Strides      []int // one for each loop
	Row          int
	Local        bool // the array holds only the present tile
}

// start returns the element at which the loops begin, in a tile that begins at tileStart.
func (a *Access) start(firstRow, tileStart int) int {
	if a.Local {
		firstRow -= tileStart
	}
	return a.Offset + a.Row*firstRow
}

func (a *Access) innerStride() int {
	if len(a.Strides) == 0 {
		return 0
	}
	return a.Strides[len(a.Strides)-1]
}

// A Routine is a list of nests that run one after another.
type Routine struct {
	nests   []*interpreted // nil where there is machine code
	machine machineCode
}

// A Workspace is the scratch memory of one goroutine. The zero value is ready to use.
type Workspace struct {
	words   []float64
	headers []header
}

// A header stands in for a slice while a routine repeats. After each run the machine code adds stride to
// the address, and then sets stride to pivot − stride: a pivot of twice the stride goes straight on,
// and one of zero goes back and forth.
type header struct{ address, stride, pivot int }

// reserve returns at least n words that begin on a cache line.
func (w *Workspace) reserve(n int) []float64 {
	if len(w.words) < n {
		w.words = kernel.Aligned(n)
	}
	return w.words
}

// Compile returns a routine for each list of nests. If interpret is set, none is machine code, which
// suits a routine that does too little work to repay its compilation.
func Compile(lists [][]*Nest, interpret bool) []*Routine {
	routines := make([]*Routine, len(lists))
	var compiled []machineCode
	if !interpret {
		compiled = assemble(lists, kernel.Lanes())
	}
	for i, nests := range lists {
		routines[i] = &Routine{}
		if compiled != nil {
			routines[i].machine = compiled[i]
			continue
		}
		for _, n := range nests {
			routines[i].nests = append(routines[i].nests, newInterpreted(n))
		}
	}
	return routines
}

// Run runs the nests on the tile of rows from first up to end. Machine code checks no bounds, so each
// slot must be as long as the accesses need.
func (r *Routine) Run(w *Workspace, slots [][]float64, first, end int) {
	if r.nests == nil {
		r.machine.run(w, slots, first, end)
	}
	for _, n := range r.nests {
		n.run(w, slots, first, end)
	}
}

// A Stride says how far a slot moves from one run to the next.
type Stride struct{ Slot, Elements int }

// A Swap exchanges Count slots from First on with as many from Second on.
type Swap struct{ First, Second, Count int }

// Repeat runs a routine that has no tiled loop so many times, moving and swapping its own copy of the
// slots between runs. It does nothing and returns false unless the routine is machine code.
func (r *Routine) Repeat(w *Workspace, slots [][]float64, times int, strides []Stride, swap Swap) bool {
	if r.nests == nil {
		r.machine.repeat(w, slots, times, strides, swap)
	}
	return r.nests == nil
}

// Identity returns the accumulation of nothing by Add or Max.
func Identity(code kernel.Code) float64 {
	if code == kernel.Max {
		return math.Inf(-1)
	}
	return 0
}
