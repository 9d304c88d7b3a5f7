package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gradus-go/gradus/graph"
)

// Einsum returns the sum of products that subscripts such as "ij,jk->ik" describe, as NumPy's einsum
// does. A letter names an axis, and "..." any further axes. Letters that the result lacks are summed
// over, and without "->" the result has those that appear once, in alphabetical order.
//
// The operands are contracted two at a time, as matrix products. Each step takes the pair that
// shrinks the most, which is the greedy order of opt_einsum.
func Einsum(subscripts string, operands ...*graph.Expr) *graph.Expr {
	if bad := failed(operands...); bad != nil {
		return bad
	}
	terms, result, err := parseEinsum(subscripts, operands)
	if err != nil {
		return graph.Errorf("Einsum: %q: %w", subscripts, err)
	}
	lengths := map[rune]int{}
	for _, t := range terms {
		for axis, label := range t.labels {
			known, seen := lengths[label]
			switch length := t.Shape()[axis]; {
			case length != t.Shape()[slices.Index(t.labels, label)], seen && known != 1 && length != 1 && length != known:
				return graph.Errorf("Einsum: %q: axis %d of shape %v does not match another of the same name", subscripts, axis, t.Shape())
			case !seen || known == 1:
				lengths[label] = length
			}
		}
	}
	c := contraction{terms, result, lengths}
	for i, t := range terms {
		terms[i] = c.simplified(t)
	}
	for i, t := range terms {
		terms[i] = t.summedTo(c.needed(i, i))
	}
	for len(c.terms) > 1 {
		i, j := c.bestPair()
		c.terms[i] = c.product(c.terms[i], c.terms[j], c.needed(i, j))
		c.terms = slices.Delete(c.terms, j, j+1)
	}
	return c.terms[0].arranged(result)
}

// A labelled is an operand with a name for each axis.
type labelled struct {
	*graph.Expr
	labels []rune
}

// parseEinsum labels the axes that "..." stands for −1, −2, … from the last, so that they broadcast.
func parseEinsum(subscripts string, operands []*graph.Expr) (terms []labelled, result []rune, err error) {
	inputs, output, explicit := strings.Cut(strings.ReplaceAll(subscripts, " ", ""), "->")
	parts := strings.Split(inputs, ",")
	if len(parts) != len(operands) {
		return nil, nil, fmt.Errorf("there are subscripts for %d operands, but %d are given", len(parts), len(operands))
	}
	counts, unnamed := map[rune]int{}, 0
	for i, part := range parts {
		shape := operands[i].Shape()
		labels, err := parseLabels(part, len(shape)-(len(part)-len("...")))
		if err != nil {
			return nil, nil, err
		}
		if len(labels) != len(shape) {
			return nil, nil, fmt.Errorf("%q does not fit shape %v", part, shape)
		}
		for _, label := range labels {
			counts[label]++
			unnamed = max(unnamed, -int(label))
		}
		terms = append(terms, labelled{operands[i], labels})
	}
	if !explicit {
		output = "..."
		for label := 'A'; label <= 'z'; label++ {
			if counts[label] == 1 {
				output += string(label)
			}
		}
	}
	if unnamed > 0 && !strings.Contains(output, "...") {
		return nil, nil, errors.New(`the result needs "..." too`)
	}
	result, err = parseLabels(output, unnamed)
	for i, label := range result {
		if counts[label] == 0 || slices.Index(result, label) != i {
			return nil, nil, fmt.Errorf("%c is in the result twice, or in no operand", label)
		}
	}
	return terms, result, err
}

func parseLabels(part string, unnamed int) ([]rune, error) {
	before, after, found := strings.Cut(part, "...")
	for _, r := range before + after {
		if isLetter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'; !isLetter {
			return nil, fmt.Errorf("%q is not a letter", r)
		}
	}
	labels := []rune(before)
	for k := unnamed; found && k > 0; k-- {
		labels = append(labels, rune(-k))
	}
	return append(labels, []rune(after)...), nil
}

// A contraction is the terms that are still to be multiplied.
type contraction struct {
	terms   []labelled
	result  []rune
	lengths map[rune]int
}

// simplified drops the axes of t that broadcast, and takes the diagonal of those with the same label.
func (c contraction) simplified(t labelled) labelled {
	for axis := len(t.labels) - 1; axis >= 0; axis-- {
		if t.Err() == nil && t.Shape()[axis] != c.lengths[t.labels[axis]] {
			t = labelled{Index(t.Expr, axis, 0), slices.Delete(t.labels, axis, axis+1)}
		}
	}
	for axis := len(t.labels) - 1; axis >= 0 && t.Err() == nil; axis-- {
		label := t.labels[axis]
		first := slices.Index(t.labels, label)
		if first == axis {
			continue
		}
		var order []int
		var labels []rune
		for k, other := range t.labels {
			if k != first && k != axis {
				order, labels = append(order, k), append(labels, other)
			}
		}
		return c.simplified(labelled{mainDiagonal(Transpose(t.Expr, append(order, first, axis)...)), append(labels, label)})
	}
	return t
}

// needed returns the labels of the result and of all terms but i and j.
func (c contraction) needed(i, j int) []rune {
	labels := slices.Clone(c.result)
	for k, t := range c.terms {
		if k != i && k != j {
			labels = append(labels, t.labels...)
		}
	}
	return labels
}

func (c contraction) shape(labels ...[]rune) (shape graph.Shape) {
	for _, label := range slices.Concat(labels...) {
		shape = append(shape, c.lengths[label])
	}
	return shape
}

// bestPair returns the terms i < j whose product is smallest beside them. Outer products come last.
func (c contraction) bestPair() (first, second int) {
	least, leastShares := math.Inf(1), false
	first, second = 0, 1
	for j, b := range c.terms {
		for i, a := range c.terms[:j] {
			shared, onlyB := divideLabels(b.labels, a.labels)
			kept, _ := divideLabels(slices.Concat(a.labels, onlyB), c.needed(i, j))
			size := 1.0
			for _, length := range c.shape(kept) {
				size *= float64(length)
			}
			growth, shares := size-float64(a.Size()+b.Size()), len(shared) > 0
			if shares && !leastShares || shares == leastShares && growth < least {
				first, second, least, leastShares = i, j, growth, shares
			}
		}
	}
	return first, second
}

// product multiplies two terms, and sums over the labels that they share and that are not needed.
func (c contraction) product(a, b labelled, needed []rune) labelled {
	shared, rows := divideLabels(a.labels, b.labels)
	_, columns := divideLabels(b.labels, a.labels)
	batch, inner := divideLabels(shared, needed)
	matrices := func(t labelled, rows, columns []rune) *graph.Expr {
		shape := append(c.shape(batch), c.shape(rows).Size(), c.shape(columns).Size())
		return Reshape(t.arranged(slices.Concat(batch, rows, columns)), shape...)
	}
	p := MatMul(matrices(a, rows, inner), matrices(b, inner, columns))
	return labelled{Reshape(p, c.shape(batch, rows, columns)...), slices.Concat(batch, rows, columns)}
}

// divideLabels returns the labels that are in a set, and those that are not.
func divideLabels(labels, set []rune) (in, out []rune) {
	for _, label := range labels {
		if slices.Contains(set, label) {
			in = append(in, label)
		} else {
			out = append(out, label)
		}
	}
	return in, out
}

func (t labelled) axes(labels []rune) []int {
	axes := make([]int, len(labels))
	for i, label := range labels {
		axes[i] = slices.Index(t.labels, label)
	}
	return axes
}

func (t labelled) arranged(labels []rune) *graph.Expr { return Transpose(t.Expr, t.axes(labels)...) }

func (t labelled) summedTo(needed []rune) labelled {
	kept, summed := divideLabels(t.labels, needed)
	if len(summed) == 0 {
		return t
	}
	return labelled{Sum(t.Expr, t.axes(summed)...), kept}
}
