package ldl

import (
	"cmp"
	"math"
	"slices"
)

// A quotientGraph represents a partly eliminated matrix in no more room than the matrix took. An eliminated
// variable becomes an element, which stands for the clique of its members. Variables with the same
// neighbours are merged into one supervariable.
type quotientGraph struct {
	variables, elements [][]int // adjacent to each variable
	members             [][]int // of each element; nil once it is absorbed into another
	size                []int   // of each element: the weight of its members
	weight              []int   // the variables in each supervariable; 0 once merged, eliminated or set aside
	merged              [][]int // the supervariables merged into each
	remaining           int     // the total weight

	queue degreeQueue
	// inPivot[i] is the last pivot that had i as a member, and outside[e] is the weight of
	// the members of element e that the pivot measuredBy[e] does not have.
	inPivot, outside, measuredBy []int
	hash                         []int
	order                        []int
}

// minimumDegree returns a fill-reducing order of elimination, by the approximate minimum degree
// algorithm of Amestoy, Davis and Duff. Dense rows, which would make it quadratic, come last.
func minimumDegree(neighbours [][]int) []int {
	n := len(neighbours)
	denseDegree := max(16, int(10*math.Sqrt(float64(n)))) // the algorithm's customary bound
	g := &quotientGraph{
		variables: make([][]int, n), elements: make([][]int, n), members: make([][]int, n), merged: make([][]int, n),
		size: make([]int, n), weight: make([]int, n), outside: make([]int, n), hash: make([]int, n),
		inPivot: slices.Repeat([]int{none}, n), measuredBy: slices.Repeat([]int{none}, n), queue: newDegreeQueue(n),
	}
	var dense []int
	for i, adjacent := range neighbours {
		if len(adjacent) > denseDegree {
			dense = append(dense, i)
			continue
		}
		g.variables[i], g.weight[i] = slices.Clone(adjacent), 1
		g.queue.insert(i, len(adjacent))
		g.remaining++
	}
	for g.remaining > 0 {
		pivot := g.queue.takeLowest()
		g.formElement(pivot)
		g.measureElements(pivot)
		for _, i := range g.members[pivot] {
			g.updateVariable(i, pivot)
		}
		g.mergeIndistinguishable(g.members[pivot])
	}
	return append(g.order, dense...)
}

// emit appends the variables of a supervariable to the order.
func (g *quotientGraph) emit(i int) {
	g.order = append(g.order, i)
	for _, j := range g.merged[i] {
		g.emit(j)
	}
}

// formElement eliminates the pivot. Its element absorbs those that it was a member of.
func (g *quotientGraph) formElement(pivot int) {
	g.emit(pivot)
	g.remaining -= g.weight[pivot]
	g.weight[pivot] = 0
	add := func(candidates []int) {
		for _, i := range candidates {
			if g.weight[i] > 0 && g.inPivot[i] != pivot {
				g.inPivot[i] = pivot
				g.members[pivot] = append(g.members[pivot], i)
				g.size[pivot] += g.weight[i]
			}
		}
	}
	add(g.variables[pivot])
	for _, e := range g.elements[pivot] {
		add(g.members[e])
		g.members[e] = nil
	}
}

// measureElements sets outside for each element that shares a member with the pivot.
func (g *quotientGraph) measureElements(pivot int) {
	for _, i := range g.members[pivot] {
		for _, e := range g.elements[i] {
			if g.measuredBy[e] != pivot {
				g.measuredBy[e], g.outside[e] = pivot, g.size[e]
			}
			g.outside[e] -= g.weight[i]
		}
	}
}

// updateVariable drops the edges of i that the pivot's element now stands for, and bounds its degree anew.
func (g *quotientGraph) updateVariable(i, pivot int) {
	g.variables[i] = slices.DeleteFunc(g.variables[i], func(j int) bool { return g.weight[j] == 0 || g.inPivot[j] == pivot })
	g.elements[i] = slices.DeleteFunc(g.elements[i], func(e int) bool { return g.members[e] == nil || g.outside[e] == 0 })
	degree, hash := g.size[pivot]-g.weight[i], 0
	for _, j := range g.variables[i] {
		degree, hash = degree+g.weight[j], hash+j
	}
	for _, e := range g.elements[i] {
		degree, hash = degree+g.outside[e], hash+e
	}
	g.elements[i], g.hash[i] = append(g.elements[i], pivot), hash
	g.queue.remove(i)
	g.queue.insert(i, min(degree, g.remaining-g.weight[i]))
}

// mergeIndistinguishable merges the members that have the same neighbours. Lists of variables stay
// sorted and lists of elements stay in the order of elimination, so equal sets are equal lists.
func (g *quotientGraph) mergeIndistinguishable(members []int) {
	slices.SortFunc(members, func(i, j int) int { return cmp.Compare(g.hash[i], g.hash[j]) })
	for at, i := range members {
		for _, j := range members[at+1:] {
			if g.weight[i] == 0 || g.hash[j] != g.hash[i] {
				break
			}
			if g.weight[j] > 0 && slices.Equal(g.variables[i], g.variables[j]) && slices.Equal(g.elements[i], g.elements[j]) {
				g.queue.remove(j)
				g.queue.remove(i)
				g.queue.insert(i, max(0, g.queue.degree[i]-g.weight[j]))
				g.weight[i], g.weight[j] = g.weight[i]+g.weight[j], 0
				g.merged[i] = append(g.merged[i], j)
			}
		}
	}
}

// A degreeQueue keeps a doubly linked list of the variables of each degree.
type degreeQueue struct {
	first, next, previous, degree []int
	lowest                        int // no list below it has a variable
}

func newDegreeQueue(n int) degreeQueue {
	return degreeQueue{first: slices.Repeat([]int{none}, n), next: make([]int, n), previous: make([]int, n), degree: make([]int, n)}
}

func (q *degreeQueue) insert(i, degree int) {
	q.degree[i], q.previous[i], q.next[i] = degree, none, q.first[degree]
	if q.next[i] != none {
		q.previous[q.next[i]] = i
	}
	q.first[degree], q.lowest = i, min(q.lowest, degree)
}

func (q *degreeQueue) remove(i int) {
	if q.previous[i] == none {
		q.first[q.degree[i]] = q.next[i]
	} else {
		q.next[q.previous[i]] = q.next[i]
	}
	if q.next[i] != none {
		q.previous[q.next[i]] = q.previous[i]
	}
}

func (q *degreeQueue) takeLowest() int {
	for q.first[q.lowest] == none {
		q.lowest++
	}
	i := q.first[q.lowest]
	q.remove(i)
	return i
}
