package gradcheck

import (
	"fmt"
	"strconv"
	"strings"
)

// A layout gives structure to a flat vector.
type layout struct {
	shape       []int
	blocks      []Block
	blockShapes [][]int
}

// block returns the layout of the entries within block k.
func (l layout) block(k int) layout {
	if l.blockShapes == nil {
		return layout{shape: []int{l.blocks[k].Size}}
	}
	return layout{shape: l.blockShapes[k]}
}

func (l layout) validate(n int) error {
	size := 1.0
	for _, dim := range l.shape {
		size *= float64(max(dim, 0))
	}
	if len(l.shape) > 0 && size != float64(n) {
		return fmt.Errorf("shape %v does not hold %d entries", l.shape, n)
	}
	if l.blockShapes != nil && len(l.blockShapes) != len(l.blocks) {
		return fmt.Errorf("there are %d shapes for %d blocks", len(l.blockShapes), len(l.blocks))
	}
	room := n
	for k, b := range l.blocks {
		if b.Size < 0 || b.Size > room {
			return fmt.Errorf("block %q of size %d does not fit in %d entries", b.Name, b.Size, n)
		}
		if err := l.block(k).validate(b.Size); err != nil {
			return fmt.Errorf("block %q: %w", b.Name, err)
		}
		room -= b.Size
	}
	return nil
}

// coordinates returns the position of entry i along each axis.
func (l layout) coordinates(i int) []int {
	at := make([]int, len(l.shape))
	for axis := len(at) - 1; axis >= 0; axis-- {
		at[axis], i = i%l.shape[axis], i/l.shape[axis]
	}
	return at
}

// name returns how a user would index entry i.
func (l layout) name(i int) string {
	if len(l.shape) > 1 {
		return strings.ReplaceAll(fmt.Sprint(l.coordinates(i)), " ", ",")
	}
	within := i
	for k, b := range l.blocks {
		switch isNumber := b.Size == 1 && len(l.block(k).shape) == 0; {
		case within == 0 && isNumber:
			return b.Name
		case within < b.Size:
			return b.Name + l.block(k).name(within)
		}
		within -= b.Size
	}
	return fmt.Sprintf("[%d]", i)
}

// A region is a set of entries to which a mistake may be confined.
type region struct {
	kind     Kind
	name     string
	contains func(i int) bool
}

// regions returns the regions that hold entry i.
func (l layout) regions(i int) []region {
	regions := []region{{OneEntry, "entry " + l.name(i), func(j int) bool { return j == i }}}
	next := 0
	for _, b := range l.blocks {
		start, end := next, next+b.Size
		if next = end; start <= i && i < end {
			regions = append(regions, region{OneBlock, "block " + strconv.Quote(b.Name), func(j int) bool { return start <= j && j < end }})
		}
	}
	for axis, at := range l.coordinates(i) {
		r := region{OneRow, fmt.Sprintf("row %d", at), func(j int) bool { return l.coordinates(j)[axis] == at }}
		if axis > 0 {
			r.kind, r.name = OneColumn, fmt.Sprintf("column %d", at)
			if len(l.shape) > 2 {
				r.name = fmt.Sprintf("index %d of axis %d", at, axis)
			}
		}
		regions = append(regions, r)
	}
	return regions
}

// A rearrangement is a way to misplace entries: entry i is found at place(i).
type rearrangement struct {
	kind  Kind
	text  string
	place func(i int) int
}

// rearrangements returns the usual ways to misplace n entries.
func (l layout) rearrangements(n int) []rearrangement {
	all := l.transposedBlocks()
	for a := range l.shape {
		for b := a + 1; b < len(l.shape) && len(l.shape) > 2; b++ {
			all = append(all, rearrangement{Transposed, fmt.Sprintf("axes %d and %d are swapped", a, b), l.swap(a, b)})
		}
	}
	for rows := 2; rows < n; rows++ {
		if n%rows == 0 {
			text := fmt.Sprintf("the layout is transposed: a %d×%d matrix is stored by columns, not by rows", rows, n/rows)
			all = append(all, rearrangement{Transposed, text, layout{shape: []int{rows, n / rows}}.swap(0, 1)})
		}
	}
	return append(all,
		rearrangement{Permuted, "the entries are in reverse order", func(i int) int { return n - 1 - i }},
		rearrangement{Permuted, "every entry is one place late: look for an index off by one", func(i int) int { return (i + 1) % n }},
		rearrangement{Permuted, "every entry is one place early: look for an index off by one", func(i int) int { return (i + n - 1) % n }},
	)
}

// transposedBlocks returns the rearrangements in which one block, a matrix, is stored by columns.
func (l layout) transposedBlocks() (all []rearrangement) {
	next := 0
	for k, b := range l.blocks {
		start, end := next, next+b.Size
		if next = end; len(l.block(k).shape) != 2 {
			continue
		}
		swap := l.block(k).swap(0, 1)
		all = append(all, rearrangement{Transposed, fmt.Sprintf("block %q is transposed", b.Name), func(i int) int {
			if start <= i && i < end {
				return start + swap(i-start)
			}
			return i
		}})
	}
	return all
}

// swap returns where each entry goes when axes a and b change places.
func (l layout) swap(a, b int) func(i int) int {
	return func(i int) (place int) {
		at := l.coordinates(i)
		for axis := range at {
			from := axis
			if axis == a || axis == b {
				from = a + b - axis
			}
			place = place*l.shape[from] + at[from]
		}
		return place
	}
}
