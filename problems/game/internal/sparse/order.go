package sparse

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/problems/game/model"
)

// maxWork is the most products of blocks in one factorisation. It admits a complete graph of 600
// agents, and keeps the wait for a refusal to seconds.
const maxWork = 1e8

// minimumDegree orders the agents for elimination. Each step takes an agent with the fewest neighbours,
// and links those to each other. later[n] lists the neighbours that agent n had when it was taken, which
// are the blocks of its row and column in the factors. A tree gains no link.
func minimumDegree(ctx context.Context, network *model.Network, dim int) (order []int, later [][]int, err error) {
	agents := network.Agents()
	linked, byDegree := make([]map[int]bool, agents), make([][]int, agents)
	for n := range agents {
		lo, hi := network.Arcs(n)
		linked[n] = make(map[int]bool, hi-lo)
		for _, m := range network.Neighbours()[lo:hi] {
			linked[n][m] = true
		}
		byDegree[hi-lo] = append(byDegree[hi-lo], n)
	}
	later = make([][]int, agents)
	var work, blocks float64
	for degree := 0; len(order) < agents; {
		waiting := byDegree[degree]
		if len(waiting) == 0 {
			degree++
			continue
		}
		n := waiting[len(waiting)-1]
		byDegree[degree] = waiting[:len(waiting)-1]
		if linked[n] == nil || len(linked[n]) != degree {
			continue // it was taken, or its degree has changed since it was listed
		}
		if work += float64(degree) * float64(degree); work > maxWork {
			return nil, nil, fmt.Errorf("the network is too densely linked for Newton's method: one factorisation is past the limit of %g products of blocks", maxWork)
		}
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		blocks += float64(degree)
		order, later[n], linked[n] = append(order, n), slices.Sorted(maps.Keys(linked[n])), nil
		for _, m := range later[n] {
			for _, other := range later[n] {
				if other != m {
					linked[m][other] = true
				}
			}
			delete(linked[m], n)
			byDegree[len(linked[m])] = append(byDegree[len(linked[m])], m)
		}
		degree = max(0, degree-1) // no degree falls by more
	}
	const bytesPerEntry = 24 // an index, and a number in each triangle
	return order, later, limit.CheckMemory("the factors of the game's Jacobian", bytesPerEntry*(blocks+float64(agents))*float64(dim*dim))
}
