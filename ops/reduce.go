package ops

import (
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// Sum adds along the axes, or along all if none is given. Like the other reductions, it drops them.
func Sum(x *graph.Expr, axes ...int) *graph.Expr { return along("Sum", x, axes, sumTo) }

// Mean averages along the axes, or along all if none is given. It is finite even if the sum is not.
func Mean(x *graph.Expr, axes ...int) *graph.Expr {
	return along("Mean", x, axes, func(x *graph.Expr, kept graph.Shape) *graph.Expr {
		const shrink = 0x1p-64 // more than offsets any count, and rounds nothing
		count := float64(x.Size()) / float64(kept.Size())
		mean := Div(sumTo(x, kept), graph.Scalar(count))
		rescaled := Div(sumTo(Scale(x, shrink), kept), graph.Scalar(count*shrink))
		return composite{"Mean", func(g, _, x *graph.Expr) *graph.Expr {
			return Broadcast(Div(g, graph.Scalar(count)), x.Shape()...)
		}}.of(Where(isFinite(mean), mean, rescaled), x)
	})
}

// Max returns the largest element along the axes, or along all. Ties share the gradient equally.
func Max(x *graph.Expr, axes ...int) *graph.Expr { return largest("Max", x, axes) }

// Min returns the smallest element along the axes, or along all. Ties share the gradient equally.
func Min(x *graph.Expr, axes ...int) *graph.Expr { return Neg(largest("Min", Neg(x), axes)) }

func largest(op string, x *graph.Expr, axes []int) *graph.Expr {
	return along(op, x, axes, func(x *graph.Expr, kept graph.Shape) *graph.Expr {
		if x.Size() == 0 && kept.Size() > 0 {
			return graph.Errorf("%s: shape %v has no element to choose", op, x.Shape())
		}
		return maxTo(x, kept)
	})
}

// Prod multiplies along the axes, or along all. Zeros have exact derivatives. A product that is in
// range is found even if partial products are not.
func Prod(x *graph.Expr, axes ...int) *graph.Expr {
	return along("Prod", x, axes, func(x *graph.Expr, kept graph.Shape) *graph.Expr {
		if x.Size() == 0 {
			return Broadcast(graph.Scalar(1), kept...)
		}
		// ±exp Σlog|x| loses a few digits but cannot leave the range on the way. It takes over where
		// the plain product is further from it than those digits explain.
		const (
			logOfRange = 708  // e⁻⁷⁰⁸ to e⁷⁰⁸ are normal numbers
			logError   = 1e-9 // bounds the rounding of a sum of thousands of such logarithms
		)
		product, logSize := productTo(x, kept), sumTo(Log(Abs(x)), kept)
		inRange := Less(Abs(logSize), graph.Scalar(logOfRange))
		agrees := Less(Abs(Sub(Log(Abs(product)), logSize)), graph.Scalar(logError))
		return Where(Greater(inRange, agrees), Mul(productTo(sign(x), kept), Exp(logSize)), product)
	})
}

// productTo multiplies over the axes on which kept has length 1.
func productTo(x *graph.Expr, kept graph.Shape) *graph.Expr {
	for axis, length := range x.Shape() {
		if length != kept[axis] {
			x = halvingProduct(x, axis, length)
		}
	}
	return x
}

// halvingProduct multiplies one half of an axis by the other until one element is left, so that its
// graph has logarithmic size.
func halvingProduct(x *graph.Expr, axis, length int) *graph.Expr {
	if length == 1 {
		return x
	}
	half := length / 2
	product := halvingProduct(Mul(Slice(x, axis, 0, half), Slice(x, axis, half, 2*half)), axis, half)
	if length%2 == 1 {
		product = Mul(product, Slice(x, axis, length-1, length))
	}
	return product
}

// Norm returns the Euclidean length along the axes, or along all, even where the squares overflow or
// underflow. Its gradient at zero is zero.
func Norm(x *graph.Expr, axes ...int) *graph.Expr {
	var kept graph.Shape
	length := along("Norm", x, axes, func(x *graph.Expr, to graph.Shape) *graph.Expr {
		kept = to
		scale := scaleForSquares(sumTo(Square(x), kept))
		return Div(Sqrt(sumTo(Square(Mul(x, scale)), kept)), scale)
	})
	vjp := func(g, y, x *graph.Expr) *graph.Expr {
		divisor := Where(y, y, graph.Scalar(math.Inf(1)))
		return times(Reshape(g, kept...), Div(x, Reshape(divisor, kept...)))
	}
	return graph.Apply(norm{composite{"Norm", vjp}, kept}, length, x)
}

// norm is the op of Norm, which Square undoes.
type norm struct {
	composite
	kept graph.Shape
}

// scaleForSquares returns a factor that brings numbers into the range where their squares are
// accurate, given the plain sum of those squares. It is a power of two, so it rounds nothing, and is
// 1 for ordinary numbers.
func scaleForSquares(sum *graph.Expr) *graph.Expr {
	const (
		safeSum = 0x1p800 // a sum between this and its reciprocal has lost no term that matters
		factor  = 0x1p600 // takes either end of the range of float64 to within 2⁵⁰⁰ of 1
	)
	return Where(Greater(sum, graph.Scalar(safeSum)), graph.Scalar(1/factor),
		Where(Less(sum, graph.Scalar(1/safeSum)), graph.Scalar(factor), graph.Scalar(1)))
}

// along checks the axes, reduces x to a shape that has 1 on them, and drops them.
func along(op string, x *graph.Expr, axes []int, reduce func(*graph.Expr, graph.Shape) *graph.Expr) *graph.Expr {
	if bad := failed(x); bad != nil {
		return bad
	}
	reduced := slices.Repeat([]bool{len(axes) == 0}, len(x.Shape()))
	for _, given := range axes {
		axis, bad := findAxis(op, x, given)
		if bad != nil {
			return bad
		}
		if reduced[axis] {
			return graph.Errorf("%s: axis %d of shape %v is given twice", op, axis, x.Shape())
		}
		reduced[axis] = true
	}
	kept, remaining := x.Shape(), graph.Shape{}
	for axis := range kept {
		if reduced[axis] {
			kept[axis] = 1
		} else {
			remaining = append(remaining, kept[axis])
		}
	}
	return Reshape(reduce(x, kept), remaining...)
}

// sumTo is the adjoint of broadcasting from a shape.
func sumTo(x *graph.Expr, shape graph.Shape) *graph.Expr {
	if x.Err() != nil || slices.Equal(x.Shape(), shape) {
		return x
	}
	kept := append(slices.Repeat(graph.Shape{1}, len(x.Shape())-len(shape)), shape...)
	return Reshape(graph.Apply(reduction{"Sum", kernel.Add, kept}, x), shape...)
}

func maxTo(x *graph.Expr, kept graph.Shape) *graph.Expr {
	return graph.Apply(reduction{"Max", kernel.Max, kept}, x)
}

// reduction folds the axes on which kept has length 1.
type reduction struct {
	name string
	code kernel.Code
	kept graph.Shape
}

func (r reduction) String() string                         { return r.name }
func (r reduction) Form() fuse.Form                        { return fuse.Form{Kind: fuse.Reduce, Code: r.code} }
func (r reduction) Kernel(args []graph.Shape) graph.Kernel { return plain(r, args) }

func (r reduction) Shape([]graph.Shape) (graph.Shape, error) { return r.kept, nil }

func (r reduction) VJP(g, y *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	if r.code == kernel.Add {
		return []*graph.Expr{Broadcast(g, args[0].Shape()...)}
	}
	ties := Equal(args[0], y)
	return []*graph.Expr{times(ties, over(g, sumTo(ties, r.kept)))}
}
