package model_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

var disc = model.Ball{Centre: []float64{12.5, 12.5}, Radius: 7}

func length(points []float64, dim int, edges [][2]int) (sum float64) {
	for _, e := range edges {
		sum += math.Sqrt(chunk.SquaredDistance(points[e[0]*dim:][:dim], points[e[1]*dim:]))
	}
	return sum
}

// prim returns the length of a minimum spanning tree, in quadratic time.
func prim(points []float64, dim int) (sum float64) {
	n := len(points) / dim
	reach, joined := slices.Repeat([]float64{math.Inf(1)}, n), make([]bool, n)
	for i, left := 0, n-1; left > 0; left-- {
		joined[i] = true
		next := -1
		for j := range n {
			reach[j] = min(reach[j], chunk.SquaredDistance(points[i*dim:][:dim], points[j*dim:]))
			if !joined[j] && (next < 0 || reach[j] < reach[next]) {
				next = j
			}
		}
		i, sum = next, sum+math.Sqrt(reach[next])
	}
	return sum
}

func TestSpanningTreeIsMinimal(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	coordinates := map[string]func() float64{
		"uniform":    rng.Float64,
		"lattice":    func() float64 { return float64(rng.IntN(6)) },
		"coincident": func() float64 { return 3 },
		"clustered":  func() float64 { return float64(rng.IntN(3))*100 + rng.NormFloat64() },
		"stretched":  func() float64 { return math.Exp(40 * rng.Float64()) },
	}
	for name, draw := range coordinates {
		for trial := range 30 {
			dim, n := 1+trial%4, 1+trial*trial/2
			points := make([]float64, n*dim)
			for i := range points {
				points[i] = draw()
			}
			edges, err := model.SpanningTree(points, dim)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := model.NewNetwork(n, edges); err != nil || len(edges) != n-1 {
				t.Fatalf("%s, %d points: %d edges are no tree: %v", name, n, len(edges), err)
			}
			if got, want := length(points, dim, edges), prim(points, dim); math.Abs(got-want) > 1e-12*want {
				t.Errorf("%s, %d points in %d dimensions: length %v, want %v", name, n, dim, got, want)
			}
		}
	}
}

func TestScatterIsUniform(t *testing.T) {
	const count = 20000
	homes, err := model.Scatter(count, disc, rand.New(rand.NewPCG(3, 4)))
	if err != nil {
		t.Fatal(err)
	}
	var inner float64
	for home := range slices.Chunk(homes, 2) {
		d := math.Sqrt(chunk.SquaredDistance(home, disc.Centre))
		if d > disc.Radius {
			t.Fatalf("%v lies outside the disc", home)
		}
		if d < disc.Radius/2 {
			inner++
		}
	}
	if share := inner / count; math.Abs(share-0.25) > 0.012 { // four standard errors
		t.Errorf("the inner half of the radius holds %v of the homes, want 1/4", share)
	}
}

func TestBadNetworks(t *testing.T) {
	for want, edges := range map[string][][2]int{
		"numbered 0 to 2":           {{0, 1}, {1, 3}},
		"self-loop at agent 1":      {{0, 1}, {1, 1}},
		"edges 0 and 2 both link":   {{0, 1}, {1, 2}, {1, 0}},
		"from agent 0 to agent 2":   {{0, 1}},
		"edge 0 is [-1 0], but the": {{-1, 0}},
	} {
		if _, err := model.NewNetwork(3, edges); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", edges, err, want)
		}
	}
}

func TestBadStages(t *testing.T) {
	network, _ := model.NewNetwork(2, [][2]int{{0, 1}})
	for want, spoil := range map[string]func(*model.Stage){
		"no network":              func(s *model.Stage) { s.Network = nil },
		"3 homes for 2 agents":    func(s *model.Stage) { s.Homes = []float64{1, 2, 3} },
		"homes must be finite":    func(s *model.Stage) { s.Homes[0] = math.NaN() },
		"rows of 0 coordinates":   func(s *model.Stage) { s.Dim = 0 },
		"radius must be positive": func(s *model.Stage) { s.Radius = 0 },
		"the box is empty":        func(s *model.Stage) { s.Region = model.Box{Lower: []float64{1}, Upper: []float64{0}} },
		"centre has 2":            func(s *model.Stage) { s.Region = disc },
	} {
		s := &model.Stage{Network: network, Dim: 1, Homes: []float64{0, 1}, Radius: 1}
		spoil(s)
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func ExampleSpanningTree() {
	homes, _ := model.Spiral(95, model.Ball{Centre: []float64{12.5, 12.5}, Radius: 7})
	edges, _ := model.SpanningTree(homes, 2)
	fmt.Printf("%d edges of total length %.8f\n", len(edges), length(homes, 2, edges))
	// Output: 94 edges of total length 115.10875170
}

func ExampleBall_Project() {
	x := []float64{3, 4}
	model.Ball{Centre: []float64{0, 0}, Radius: 1}.Project(x)
	fmt.Println(x)
	// Output: [0.6 0.8]
}

func BenchmarkSpanningTree(b *testing.B) {
	for _, count := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			homes, _ := model.Scatter(count, disc, rand.New(rand.NewPCG(1, 1)))
			for b.Loop() {
				if _, err := model.SpanningTree(homes, 2); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestMisfitsDoNotPanic(t *testing.T) {
	x, seen := []float64{5, 5, 5}, []float64{0}
	model.Box{Lower: []float64{0}, Upper: []float64{1}}.Project(x)
	model.Ball{Centre: []float64{0}, Radius: 1}.Project(x)
	new(model.Stage).Look(seen, x)
	lo, hi := new(model.Network).Arcs(3)
	gain, _, _ := model.Quadratic{}.Weights(0)
	if x[0] != 5 || !math.IsNaN(seen[0]) || lo != hi || !math.IsNaN(gain) || (model.Engagement{}).Observes(x, 2) {
		t.Errorf("got %v, %v, %d, %d, %v", x, seen, lo, hi, gain)
	}
}
