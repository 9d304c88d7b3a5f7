package ops

import (
	"slices"
	"sync"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops/internal/activeset"
)

// Root, Minimize and Equilibrium are one op, the solution of a variational inequality. Its unknowns w are z and the
// multipliers λ, which lie in a box, and its operator is
//
//	T(w, θ) = (F + Jgᵀλ, −g),
//
// where F is the function, the gradient or the pseudo-gradient, g holds the constraints, and θ are the parameters.
// At the solution some unknowns are held on their bounds, and T is zero for the others, which are free. With A for
// the free rows and columns of ∂T/∂w, the implicit function theorem turns a cotangent w̄ into
//
//	u = A⁻ᵀ·w̄,   θ̄ = −(∂T/∂θ)ᵀ·u,   and   w̄ − (∂T/∂w)ᵀ·u for the bounds that hold.
//
// The solve with A is a second op, whose derivative is again such a solve. So these two give derivatives of every order.

// implicit takes the start of z, its lower and upper bounds, and the parameters. Its result packs w,
// and the side on which each unknown is held.
type implicit struct {
	conditions
	settings SolveSettings

	// A kernel borrows a workspace for each run. The backward pass so finds the factors that the forward pass left,
	// and programs share what has been compiled.
	mu   sync.Mutex
	idle []*workspace
}

// firstParameter is the position of the first parameter among the arguments of an implicit.
const firstParameter = 3

func (op *implicit) String() string { return op.kind.name }

func (op *implicit) packing() packing { return packing{op.w.Shape(), op.w.Shape()} }

func (op *implicit) Shape([]graph.Shape) (graph.Shape, error) {
	return graph.Shape{op.packing().size()}, nil
}

func (op *implicit) Kernel([]graph.Shape) graph.Kernel {
	return func(dst []float64, args [][]float64) error {
		return op.borrow(args[firstParameter:], func(s *workspace) error {
			return s.solve(dst[:op.w.Size()], dst[op.w.Size():], args[0], args[1], args[2])
		})
	}
}

// borrow calls use on a workspace that has the given parameters.
func (op *implicit) borrow(params [][]float64, use func(*workspace) error) (err error) {
	if err := op.settings.Context.Err(); err != nil {
		return err
	}
	var s *workspace
	op.mu.Lock()
	if last := len(op.idle) - 1; last >= 0 {
		s, op.idle = op.idle[last], op.idle[:last]
	}
	op.mu.Unlock()
	if s == nil {
		if s, err = newWorkspace(op); err != nil {
			return err
		}
	}
	s.setParameters(params)
	err = use(s)
	op.mu.Lock()
	op.idle = append(op.idle, s)
	op.mu.Unlock()
	return err
}

// operatorBody returns T as a function of w and the parameters.
func (op *implicit) operatorBody() body {
	return body{append([]*graph.Expr{op.w}, op.params...), []*graph.Expr{op.operator}}
}

func (op *implicit) VJP(g, result *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	solution, g := op.packing().unpack(result), op.packing().unpack(g)[0]
	w, sides, params := solution[0], solution[1], args[firstParameter:]
	u := graph.Apply(activeSolve{op, true}, slices.Concat([]*graph.Expr{g, sides, w}, params)...)
	wantsBounds := wanted[1] || wanted[2]
	pulled := op.operatorBody().pullBack(append([]*graph.Expr{w}, params...), []*graph.Expr{Neg(u)}, append([]bool{wantsBounds}, wanted[firstParameter:]...))
	ofBound := func(side float64) *graph.Expr {
		if !wantsBounds {
			return nil
		}
		return Slice(keepIf(Equal(sides, graph.Scalar(side)), Add(g, pulled[0])), 0, 0, op.z.Size())
	}
	return append([]*graph.Expr{zerosLike(args[0]), ofBound(activeset.AtLower), ofBound(activeset.AtUpper)}, pulled[1:]...)
}

// activeSolve takes a vector b, the sides, w and the parameters. It gives A⁻¹·b or A⁻ᵀ·b, with zeros for the held unknowns.
type activeSolve struct {
	forward    *implicit
	transposed bool
}

func (a activeSolve) String() string                                { return a.forward.String() }
func (a activeSolve) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (a activeSolve) Kernel([]graph.Shape) graph.Kernel {
	return func(dst []float64, args [][]float64) error {
		return a.forward.borrow(args[3:], func(s *workspace) error {
			if err := s.linearise(args[2], args[1]); err != nil {
				return err
			}
			return s.system.Solve(s.settings.Context, dst, args[0], a.transposed)
		})
	}
}

// VJP uses d(A⁻¹) = −A⁻¹·dA·A⁻¹. So w and the parameters get the gradient of −uᵀ·A·v, where u
// is whichever of the result and the cotangent of b comes from Aᵀ, and v is the other.
func (a activeSolve) VJP(g, result *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	ofB := graph.Apply(activeSolve{a.forward, !a.transposed}, append([]*graph.Expr{g}, args[1:]...)...)
	u, v := ofB, result
	if a.transposed {
		u, v = v, u
	}
	t, left := a.forward.operatorBody(), graph.Var("cotangent", u.Shape()...)
	product := body{append(t.inputs, left), graph.VJP(t.outputs, []*graph.Expr{left}, t.inputs[:1])}
	pulled := product.pullBack(slices.Concat(args[2:], []*graph.Expr{u}), []*graph.Expr{Neg(v)}, slices.Concat(wanted[2:], []bool{false}))
	return append([]*graph.Expr{ofB, zerosLike(args[1])}, pulled[:len(pulled)-1]...)
}
