package partition

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gradus-go/gradus/problems/game/model"
)

func TestSplitIsEvenAndCutsFewEdges(t *testing.T) {
	const side = 40
	rng := rand.New(rand.NewPCG(1, 1))
	label := rng.Perm(side * side) // so that the numbering gives nothing away
	var ring, grid [][2]int
	for n := range label {
		ring = append(ring, [2]int{label[n], label[(n+1)%len(label)]})
		if n%side > 0 {
			grid = append(grid, [2]int{label[n], label[n-1]})
		}
		if n >= side {
			grid = append(grid, [2]int{label[n], label[n-side]})
		}
	}
	places := make([]float64, 2*len(label))
	for n, l := range label {
		places[2*l], places[2*l+1] = float64(n%side), float64(n/side)
	}
	scattered, _ := model.Scatter(len(label), model.Ball{Centre: []float64{0, 0}, Radius: 1}, rng)
	tree, _ := model.SpanningTree(scattered, 2)
	for name, c := range map[string]struct {
		edges [][2]int
		homes []float64
		most  map[int]int // cut edges, by the number of parts
	}{
		"ring":            {ring, scattered, map[int]int{1: 0, 2: 2, 7: 7, 1600: 1600}},
		"grid":            {grid, places, map[int]int{2: side, 4: 2 * side}},
		"grid, homes off": {grid, scattered, map[int]int{2: 2 * side}},
		"tree":            {tree, scattered, map[int]int{2: 3, 8: 21}},
	} {
		network, err := model.NewNetwork(len(label), c.edges)
		if err != nil {
			t.Fatal(err)
		}
		for parts, most := range c.most {
			part, sizes, cut := Split(&model.Stage{Network: network, Dim: 2, Homes: c.homes}, parts), make([]int, parts), 0
			for _, p := range part {
				sizes[p]++
			}
			for _, e := range c.edges {
				if part[e[0]] != part[e[1]] {
					cut++
				}
			}
			if cut > most || float64(slices.Max(sizes)) > 1.2*float64(slices.Min(sizes)) {
				t.Errorf("%s in %d parts: %d edges are cut, and the sizes are %d to %d", name, parts, cut, slices.Min(sizes), slices.Max(sizes))
			}
		}
	}
}
