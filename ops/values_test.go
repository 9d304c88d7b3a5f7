package ops_test

import (
	"math"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/solvers"
)

var inf = math.Inf(1)

func scalar(v float64) *graph.Expr { return graph.Scalar(v) }

func TestValuesWorkedByHand(t *testing.T) {
	x := graph.Var("x", 2, 3)
	at := []float64{1, 2, 3, 4, 5, 6}
	row, column := graph.Const([]float64{1, 0, -1}), graph.Const([]float64{10, 20}, 2, 1)
	sparse := mustSparse(t, 3, 2, []ops.Entry{{2, 1, 1}, {0, 0, 2}, {2, 1, 2}})
	for name, c := range map[string]struct {
		e     *graph.Expr
		shape string
		want  []float64
	}{
		"broadcast":     {ops.Add(ops.Mul(x, row), column), "(2, 3)", []float64{11, 10, 7, 24, 20, 14}},
		"sum":           {ops.Sum(x, 0), "(3)", []float64{5, 7, 9}},
		"mean":          {ops.Mean(x, -1), "(2)", []float64{2, 5}},
		"prod":          {ops.Prod(x), "()", []float64{720}},
		"min":           {ops.Min(x, 1), "(2)", []float64{1, 4}},
		"norm":          {ops.Norm(x, 0, 1), "()", []float64{math.Sqrt(91)}},
		"transpose":     {ops.Transpose(x), "(3, 2)", []float64{1, 4, 2, 5, 3, 6}},
		"rotate axes":   {ops.Transpose(ops.Stack(2, x, ops.Neg(x)), 2, 0, 1), "(2, 2, 3)", []float64{1, 2, 3, 4, 5, 6, -1, -2, -3, -4, -5, -6}},
		"concat":        {ops.Concat(1, column, ops.Slice(x, 1, 1, 3)), "(2, 3)", []float64{10, 2, 3, 20, 5, 6}},
		"scatter":       {ops.ScatterAdd(x, 1, []int{1, 1, 3}, 4), "(2, 4)", []float64{0, 3, 0, 3, 0, 9, 0, 6}},
		"take":          {ops.Take(x, 1, graph.Const([]float64{2, 0}, 2, 1)), "(2, 2, 1)", []float64{3, 1, 6, 4}},
		"matrix·vector": {ops.MatMul(x, row), "(2)", []float64{-2, -2}},
		"vector·matrix": {ops.MatMul(row, ops.Transpose(x)), "(2)", []float64{-2, -2}},
		"matrix·matrix": {ops.MatMul(x, ops.Transpose(x)), "(2, 2)", []float64{14, 32, 32, 77}},
		"batch":         {ops.MatMul(ops.Reshape(x, 2, 1, 3), ops.Transpose(x)), "(2, 1, 2)", []float64{14, 32, 32, 77}},
		"sparse":        {ops.SparseMul(sparse, x), "(3, 3)", []float64{2, 4, 6, 0, 0, 0, 12, 15, 18}},
		"where":         {ops.Where(ops.Less(x, scalar(3)), row, x), "(2, 3)", []float64{1, 0, 3, 4, 5, 6}},
		"empty sum":     {ops.Sum(ops.Slice(x, 1, 0, 0), 1), "(2)", []float64{0, 0}},
		"empty product": {ops.MatMul(ops.Slice(x, 1, 0, 0), graph.Zeros(0)), "(2)", []float64{0, 0}},
		"jacobian":      {ops.Jacobian(ops.Sum(ops.Square(x), 1), x), "(2, 2, 3)", []float64{2, 4, 6, 0, 0, 0, 0, 0, 0, 8, 10, 12}},
	} {
		if got := c.e.Shape().String(); got != c.shape {
			t.Fatalf("%s has shape %s, want %s", name, got, c.shape)
		}
		near(t, name, run(t, x, at, c.e)[0], c.want, 1e-15)
	}
}

func TestLargeMatrixProducts(t *testing.T) {
	rng := seeded(1)
	for _, d := range [][3]int{{500, 70, 30}, {30, 70, 500}, {4000, 90, 1}, {1, 90, 4000}} {
		m, k, n := d[0], d[1], d[2]
		x, at := graph.Var("x", m*k+k*n), normals(rng, m*k+k*n)
		a, b := ops.Reshape(ops.Slice(x, 0, 0, m*k), m, k), ops.Reshape(ops.Slice(x, 0, m*k, x.Size()), k, n)
		product, summed := ops.MatMul(a, b), ops.Sum(ops.Mul(ops.Reshape(a, m, k, 1), b), 1)
		out := run(t, x, at, product, summed, graph.Grad(ops.Sum(ops.Sin(product)), x)[0], graph.Grad(ops.Sum(ops.Sin(summed)), x)[0])
		near(t, "the product", out[0], out[1], 1e-13)
		near(t, "its gradient", out[2], out[3], 1e-12)
	}
}

func TestGradientsAtAwkwardPoints(t *testing.T) {
	x := graph.Var("x", 2)
	zero, positive := scalar(0), ops.Greater(x, scalar(0))
	p := ops.Softmax(x, 0)
	masked := ops.MatMul(ops.Log(graph.Const([]float64{1, math.E, 0, 1}, 2, 2)), x)
	for name, c := range map[string]struct {
		loss     *graph.Expr
		at, want []float64 // the value, then the gradient
	}{
		"squared norm at zero":    {ops.Square(ops.Norm(x)), []float64{0, 0}, []float64{0, 0, 0}},
		"cubed norm at zero":      {ops.Pow(ops.Norm(x), scalar(3)), []float64{0, 0}, []float64{0, 0, 0}},
		"everything masked":       {ops.LogSumExp(x), []float64{-inf, -inf}, []float64{-inf, 0, 0}},
		"one masked":              {ops.LogSumExp(x), []float64{-inf, 0}, []float64{0, 0, 1}},
		"entropy of a certainty":  {ops.Sum(ops.XLogY(p, p)), []float64{-inf, 0}, []float64{0, 0, 0}},
		"0·log 0":                 {ops.Sum(ops.XLogY(x, x)), []float64{0, 1}, []float64{0, -1022 * math.Ln2, 1}},
		"0·log y":                 {ops.XLogY(ops.Index(x, 0, 0), ops.Index(x, 0, 1)), []float64{0, math.E}, []float64{0, 1, 0}},
		"branch not taken":        {ops.Sum(ops.Where(positive, ops.Log(ops.Sqrt(x)), zero)), []float64{-1, 1}, []float64{0, 0, 0.5}},
		"row not taken":           {ops.Index(masked, 0, 0), []float64{1, 2}, []float64{2, 0, 1}},
		"root of a clipped value": {ops.Sum(ops.Sqrt(ops.Maximum(x, zero))), []float64{-1, 4}, []float64{2, 0, 0.25}},
		"tie in Max":              {ops.Max(x), []float64{3, 3}, []float64{3, 0.5, 0.5}},
		"tie in Minimum":          {ops.Sum(ops.Minimum(x, zero)), []float64{0, -1}, []float64{-1, 0.5, 1}},
		"Abs":                     {ops.Sum(ops.Abs(x)), []float64{0, -2}, []float64{2, 0, -1}},
		"zero in a product":       {ops.Prod(x), []float64{0, 5}, []float64{0, 5, 0}},
		"powers of zero":          {ops.Sum(ops.Pow(x, graph.Const([]float64{0, 3}))), []float64{0, 0}, []float64{1, 0, 0}},
		"zero to a power":         {ops.Sum(ops.Pow(zero, x)), []float64{1, 2}, []float64{0, 0, 0}},
		"negative base":           {ops.Sum(ops.Pow(x, scalar(3))), []float64{-1, -2}, []float64{-9, 3, 12}},
	} {
		out := run(t, x, c.at, c.loss, graph.Grad(c.loss, x)[0])
		near(t, name, []float64{out[0][0], out[1][0], out[1][1]}, c.want, 1e-15)
	}
}

func TestHessiansAtAwkwardPoints(t *testing.T) {
	x := graph.Var("x", 2)
	for name, c := range map[string]struct {
		loss     *graph.Expr
		at, want []float64
	}{
		"squared norm at zero": {ops.Pow(ops.Norm(x), scalar(2)), []float64{0, 0}, []float64{2, 0, 0, 2}},
		"zero in a product":    {ops.Prod(x), []float64{0, 0}, []float64{0, 1, 1, 0}},
		"a cotangent of zero":  {ops.Square(ops.Sum(ops.Log(x))), []float64{1, 1}, []float64{2, 2, 2, 2}},
		"one masked":           {ops.LogSumExp(x), []float64{-inf, 0}, []float64{0, 0, 0, 0}},
		"the branch not taken": {ops.Sum(ops.Where(ops.Greater(x, scalar(0)), ops.Log(ops.Sqrt(x)), scalar(0))), []float64{-1, 1}, []float64{0, 0, 0, -0.5}},
		"an exponent of zero":  {ops.Pow(ops.Index(x, 0, 0), ops.Index(x, 0, 1)), []float64{2, 0}, []float64{0, 0.5, 0.5, math.Ln2 * math.Ln2}},
		"a weight of zero":     {ops.XLogY(ops.Index(x, 0, 0), ops.Index(x, 0, 1)), []float64{0, 2}, []float64{0, 0.5, 0.5, 0}},
		"a hinge":              {ops.Sum(ops.Square(ops.Maximum(x, scalar(0)))), []float64{-1, 1}, []float64{0, 0, 0, 2}},
	} {
		near(t, name, run(t, x, c.at, ops.Hessian(c.loss, x))[0], c.want, 1e-15)
	}
}

func TestSoftmaxByRows(t *testing.T) {
	x := graph.Var("x", 2, 2)
	g := graph.VJP([]*graph.Expr{ops.Softmax(x, 1)}, []*graph.Expr{graph.Const([]float64{1, 0, 0, 1}, 2, 2)}, []*graph.Expr{x})
	near(t, "the VJP", run(t, x, make([]float64, 4), g...)[0], []float64{0.25, -0.25, -0.25, 0.25}, 1e-15)
}

func TestMisuseIsAnError(t *testing.T) {
	x := graph.Var("x", 2, 3)
	identity := mustSparse(t, 2, 2, []ops.Entry{{0, 0, 1}, {1, 1, 0.5}})
	shrinks, _ := ops.Scan(func(c, _ *graph.Expr) (_, _ *graph.Expr) { return ops.Sum(c), nil }, x, x)
	for want, e := range map[string]*graph.Expr{
		"Sum: shape (2, 3) has no axis 2":  ops.Sum(x, 2),
		"given twice":                      ops.Mean(x, 1, -1),
		"does not fit into (4, -1)":        ops.Reshape(x, 4, -1),
		"negative":                         ops.Reshape(x, -2, -3),
		"does not broadcast to (3)":        ops.Broadcast(x, 3),
		"not an order":                     ops.Transpose(x, 0, 0),
		"differ on another axis":           ops.Concat(0, x, ops.Transpose(x)),
		"nothing to join":                  ops.Stack(0),
		"[1:4] is outside":                 ops.Slice(x, 1, 1, 4),
		"Gather: -1 is outside":            ops.Gather(x, 0, []int{-1}),
		"1 positions":                      ops.ScatterAdd(x, 0, []int{0}, 1),
		"(2, 3) and (2, 3) do not align":   ops.MatMul(x, x),
		"no element":                       ops.Max(graph.Zeros(0)),
		"NewSparse":                        ops.SparseMul(nil, x),
		"carry of shape (2, 3) into ()":    shrinks,
		"turns shape (2, 3) into (3, 2)":   ops.FixedPoint(func(z *graph.Expr) *graph.Expr { return ops.Transpose(z) }, x, nil),
		"discount must be in [0, 1)":       ops.SoftBellman(identity, x, 1, 1),
		"are not (states·actions, states)": ops.SoftBellman(identity, x, 0.5, 1),
		"state 1 under action 0":           ops.SoftBellman(identity, graph.Zeros(2, 1), 0.5, 1),
		"with or without a first axis":     ops.OperatorProduct(ops.HMM{Transitions: x, Emissions: x, Initial: x}, x),
		"nil or was not built":             ops.ExactOperatorProduct(ops.HMM{}, 1),
	} {
		if err := e.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := ops.Take(graph.Zeros(2), 0, scalar(0.5)).Value(); err == nil {
		t.Error("position 0.5 was taken")
	}
}

// A scalar loop is longer than one gorgonia graph holds, and its cotangents are merged into scatters.
func TestRosenbrockWrittenAsALoop(t *testing.T) {
	const n = 300
	for axis, shape := range []graph.Shape{{n, 1}, {1, n}} {
		x, at := graph.Var("x", shape...), normals(seeded(1), n)
		loss, want := scalar(0), make([]float64, n)
		for i := range n - 1 {
			a, b := ops.Index(x, axis, i), ops.Index(x, axis, i+1)
			loss = ops.Add(loss, ops.Add(ops.Scale(ops.Square(ops.Sub(b, ops.Square(a))), 100), ops.Square(ops.Sub(scalar(1), a))))
			want[i] += -400*at[i]*(at[i+1]-at[i]*at[i]) - 2*(1-at[i])
			want[i+1] += 200 * (at[i+1] - at[i]*at[i])
		}
		near(t, "the gradient", run(t, x, at, graph.Grad(loss, x)...)[0], want, 1e-14)
		checkDerivatives(t, seeded(2), ops.Scale(loss, 1e-3), x, at, 2)
	}
}

func TestEntropyDoesNotStickAtABound(t *testing.T) {
	x := graph.Var("x", 1)
	f, _ := graph.Objective(ops.Sum(ops.XLogY(x, x)), x)
	for _, start := range []float64{0, 1, 2} {
		best, err := solvers.Minimize(t.Context(), f, []float64{start}, &solvers.Settings{Set: solvers.NonNegative})
		if err != nil {
			t.Fatal(err)
		}
		near(t, "x", best.X, []float64{1 / math.E}, 1e-8)
	}
}

// The loop writes its result over the product, whose rows it reads in the other order.
func TestLoopMayOverwriteWhatOnlyItReads(t *testing.T) {
	const n = 2000
	x, at := graph.Var("x", 2, n), normals(seeded(1), 2*n)
	product := ops.MatMul(graph.Const([]float64{2, 0, 0, 3}, 2, 2), x)
	flipped := ops.Gather(ops.Neg(product), 0, []int{1, 0})
	want, total := make([]float64, 2*n), 0.0
	for i := range n {
		want[i], want[n+i] = -3*at[n+i], -2*at[i]
		total += want[i]*2*at[i] + want[n+i]*3*at[n+i]
	}
	out := run(t, x, at, flipped, ops.Sum(ops.Mul(flipped, product)))
	near(t, "the rows", out[0], want, 0)
	near(t, "the sum", out[1], []float64{total}, 1e-13)
}
