package ops

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/gradus-go/gradus/graph"
)

// Argmax returns the position of the largest element along an axis, which it drops. As in NumPy, the
// first of a tie wins, and a NaN wins over every number. Its derivative is zero.
func Argmax(x *graph.Expr, axis int) *graph.Expr { return firstLargest("Argmax", x, axis) }

// Argmin is [Argmax] for the smallest element.
func Argmin(x *graph.Expr, axis int) *graph.Expr { return firstLargest("Argmin", Neg(x), axis) }

func firstLargest(op string, x *graph.Expr, axis int) *graph.Expr {
	axis, bad := findAxis(op, x, axis)
	if bad != nil {
		return bad
	}
	shape := x.Shape()
	if shape[axis] == 0 {
		return graph.Errorf("%s: shape %v has no element to choose", op, shape)
	}
	alongAxis := resized(slices.Repeat(graph.Shape{1}, len(shape)), axis, shape[axis])
	isNumber := Equal(x, x)
	wins := Where(isNumber, Equal(x, maxTo(x, resized(x.Shape(), axis, 1))), graph.Scalar(1))
	return StopGradient(Min(Where(wins, Reshape(ascending(shape[axis]), alongAxis...), graph.Scalar(math.Inf(1))), axis))
}

// Sort returns x in ascending order along an axis, with NaN last. Ties keep their order, and each
// element takes its derivative with it.
func Sort(x *graph.Expr, axis int) *graph.Expr {
	axis, bad := findAxis("Sort", x, axis)
	if bad != nil {
		return bad
	}
	if x.Size() == 0 {
		return x
	}
	last, length := len(x.Shape())-1, x.Shape()[axis]
	moved := moveAxis(x, axis, last)
	rows := Reshape(moved, -1, length)
	rowStarts := Reshape(Scale(ascending(x.Size()/length), float64(length)), -1, 1)
	sorted := Take(Reshape(rows, -1), 0, Add(graph.Apply(argsort{}, rows), rowStarts))
	return moveAxis(Reshape(sorted, moved.Shape()...), last, axis)
}

// argsort gives the positions that sort the last axis.
type argsort struct{}

func (argsort) String() string                                { return "Sort" }
func (argsort) TakesBatches()                                 {}
func (argsort) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (argsort) Kernel(shapes []graph.Shape) graph.Kernel {
	length := shapes[0][len(shapes[0])-1]
	return inBlocks(length, func(dst []float64, args [][]float64, from, to int) {
		for ; from < to; from += length {
			positions, row := dst[from:from+length], args[0][from:]
			for k := range positions {
				positions[k] = float64(k)
			}
			slices.SortFunc(positions, func(i, j float64) int {
				// Compare puts NaN first, so the reversed order of the negatives has it last.
				return cmp.Or(cmp.Compare(-row[int(j)], -row[int(i)]), cmp.Compare(i, j))
			})
		}
	})
}

func (argsort) VJP(_, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{zerosLike(args[0])}
}

// Interp returns, at each x, the piecewise linear function through the points (xp, fp), which is constant
// beyond their ends. It is differentiable in all three, and at a knot has the slope of the piece to its
// right, or of the last piece. Knots that are not in ascending order are an error when the program runs.
func Interp(x, xp, fp *graph.Expr) *graph.Expr {
	if bad := failed(x, xp, fp); bad != nil {
		return bad
	}
	n := xp.Size()
	if len(xp.Shape()) != 1 || n == 0 || !slices.Equal(xp.Shape(), fp.Shape()) {
		return graph.Errorf("Interp: xp and fp have shapes %v and %v, but must be vectors of one length, and not empty", xp.Shape(), fp.Shape())
	}
	one := graph.Scalar(1)
	left := graph.Apply(interval{}, x, xp)
	right := Minimum(Add(left, one), graph.Scalar(float64(n-1)))
	x0, x1 := Take(xp, 0, left), Take(xp, 0, right)
	width := Sub(x1, x0)

	// Weighting both ends is exact at the knots, however much their values differ in size.
	divisor := Where(width, width, one)
	w0, w1 := keepIf(width, Div(Sub(x1, x), divisor)), Where(width, Div(Sub(x, x0), divisor), one)
	between := Add(times(w0, Take(fp, 0, left)), times(w1, Take(fp, 0, right)))
	y := Where(Less(x, Index(xp, 0, 0)), Index(fp, 0, 0), Where(Greater(x, Index(xp, 0, n-1)), Index(fp, 0, n-1), between))
	return Where(Equal(x, x), y, x)
}

// interval takes x and knots, and gives for each x the left end of the nearest interval between knots.
type interval struct{}

func (interval) String() string                                { return "Interp" }
func (interval) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (interval) Kernel([]graph.Shape) graph.Kernel {
	search := inBlocks(1, func(dst []float64, args [][]float64, from, to int) {
		x, knots := args[0], args[1]
		for i := from; i < to; i++ {
			dst[i] = float64(sort.Search(max(0, len(knots)-2), func(k int) bool { return knots[k+1] > x[i] }))
		}
	})
	return func(dst []float64, args [][]float64) error {
		for k, knots := 1, args[1]; k < len(knots); k++ {
			if !(knots[k-1] <= knots[k]) {
				return fmt.Errorf("xp must be in ascending order, but has %v after %v", knots[k], knots[k-1])
			}
		}
		return search(dst, args)
	}
}

func (interval) VJP(_, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{zerosLike(args[0]), zerosLike(args[1])}
}
