package sparse

import (
	"errors"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/problems/game/model"
)

// TestSolveTransposedAgainstDense takes a network with cycles, which fills in, and a matrix that is not symmetric.
func TestSolveTransposedAgainstDense(t *testing.T) {
	const agents, dim, size = 9, 2, 18
	rng := rand.New(rand.NewPCG(1, 1))
	draw := func(values []float64) []float64 {
		for i := range values {
			values[i] = rng.NormFloat64()
		}
		return values
	}
	var edges [][2]int
	for n := range agents {
		edges = append(edges, [2]int{n, (n + 1) % agents}, [2]int{(n + 3) % agents, n})
	}
	network, err := model.NewNetwork(agents, edges)
	if err != nil {
		t.Fatal(err)
	}
	stage := &model.Stage{Network: network, Dim: dim, Homes: make([]float64, size)}
	lu, err := Analyze(t.Context(), stage)
	if err != nil {
		t.Fatal(err)
	}
	h := NewMatrix(stage)
	draw(h.Own)
	draw(h.Cross)
	active := []Active{
		{Normal: Normal{3, 1, draw(make([]float64, dim))}},
		{Normal: Normal{5, NoEdge, draw(make([]float64, dim))}, Compliance: 0.3},
	}

	kkt, b := mat.NewDense(size+2, size+2, nil), append(draw(make([]float64, size)), 0, 0)
	for i := range size {
		unit := make([]float64, size)
		unit[i] = 1
		h.Mul(kkt.RawRowView(i)[:size], unit, false) // column i of H is row i of Hᵀ
		for k, a := range active {
			kkt.Set(i, size+k, h.Dot(a.Normal, unit))
			kkt.Set(size+k, i, h.Dot(a.Normal, unit))
			kkt.Set(size+k, size+k, -a.Compliance)
		}
	}
	var want mat.VecDense
	if err := want.SolveVec(kkt, mat.NewVecDense(size+2, b)); err != nil {
		t.Fatal(err)
	}
	got, err := lu.SolveTransposed(h, append(active, active[0]), b[:size]) // a constraint given twice changes nothing
	if err != nil || !floats.EqualApprox(got, want.RawVector().Data[:size], 1e-10) {
		t.Errorf("got %v, %v, want %v", got, err, want.RawVector().Data)
	}

	laplacian := NewMatrix(stage)
	for e, ends := range edges {
		laplacian.AddConstraint(Normal{ends[0], e, make([]float64, dim)}, 0, 1)
	}
	if _, err := lu.SolveTransposed(laplacian, nil, make([]float64, size)); !errors.Is(err, ErrSingular) {
		t.Errorf("a Laplacian gives %v", err)
	}
}
