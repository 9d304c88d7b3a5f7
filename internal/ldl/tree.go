package ldl

import "slices"

// none marks the absence of a variable.
const none = -1

// A supernode is a run of columns of L with one pattern, which are eliminated in one frontal matrix.
type supernode struct {
	from, to int // its columns
	children int // how many supernodes pass their contribution blocks to it
	below    int // its rows below the diagonal block
	isRoot   bool
}

// adjacency lists the neighbours of each variable in the graph of the matrix, once each.
func adjacency(n int, rows, cols []int) [][]int {
	degree := make([]int, n)
	for k, i := range rows {
		degree[i]++
		degree[cols[k]]++
	}
	neighbours, store := make([][]int, n), make([]int, 2*len(rows))
	for i, d := range degree {
		neighbours[i], store = store[:0:d], store[d:]
	}
	for k, i := range rows {
		if j := cols[k]; i != j {
			neighbours[i], neighbours[j] = append(neighbours[i], j), append(neighbours[j], i)
		}
	}
	for i := range neighbours {
		slices.Sort(neighbours[i])
		neighbours[i] = slices.Compact(neighbours[i])
	}
	return neighbours
}

func inverse(order []int) []int {
	position := make([]int, len(order))
	for k, i := range order {
		position[i] = k
	}
	return position
}

// assemblyTree returns a postorder of the elimination tree, which has the same fill as the
// given order and lets contribution blocks wait on a stack, and the supernodes in that order.
func assemblyTree(neighbours [][]int, order []int) ([]int, []supernode) {
	parent, count := eliminationTree(neighbours, order)
	n := len(order)

	// A parent follows its children, so one pass up finds the size of each subtree, and one down places it.
	size := make([]int, n)
	for k, p := range parent {
		if size[k]++; p != none {
			size[p] += size[k]
		}
	}
	place, free, freeForRoots := make([]int, n), make([]int, n), n
	for k := n - 1; k >= 0; k-- {
		end := &freeForRoots
		if parent[k] != none {
			end = &free[parent[k]]
		}
		place[k], free[k] = *end-1, *end-1
		*end -= size[k]
	}
	postorder := inverse(place)

	var supernodes []supernode
	children := make([]int, n)
	for at, k := range postorder {
		if extends := at > 0 && parent[postorder[at-1]] == k && count[postorder[at-1]] == count[k]+1; extends {
			children[k]--
		} else {
			supernodes = append(supernodes, supernode{from: at})
		}
		s := &supernodes[len(supernodes)-1]
		s.to, s.children, s.isRoot = at+1, s.children+children[k], parent[k] == none
		if s.below = count[k]; !s.isRoot {
			children[parent[k]]++
		}
	}
	for at, k := range postorder {
		postorder[at] = order[k]
	}
	return postorder, supernodes
}

// eliminationTree returns the parent of each column of L, which is its first row below the diagonal, and
// its number of such rows. Row k of L is the union of the paths from k's earlier neighbours up to k.
func eliminationTree(neighbours [][]int, order []int) (parent, count []int) {
	n, position := len(order), inverse(order)
	parent, count = slices.Repeat([]int{none}, n), make([]int, n)
	visitedBy := make([]int, n)
	for k, i := range order {
		visitedBy[k] = k
		for _, neighbour := range neighbours[i] {
			for j := position[neighbour]; j < k && visitedBy[j] != k; j = parent[j] {
				if parent[j] == none {
					parent[j] = k
				}
				visitedBy[j] = k
				count[j]++
			}
		}
	}
	return parent, count
}

// compress lays out the lower triangle of the reordered matrix by columns.
func (f *Factorization) compress(rows, cols []int) {
	n, position := len(f.order), inverse(f.order)
	first, next := slices.Repeat([]int{none}, n), make([]int, len(rows)) // a linked list of entries for each column
	for k := range rows {
		column := min(position[rows[k]], position[cols[k]])
		first[column], next[k] = k, first[column]
	}
	f.slot = make([]int, len(rows))
	lastSlot := slices.Repeat([]int{none}, n) // of each row
	for column := range n {
		f.start = append(f.start, len(f.row))
		lastSlot[column], f.row = len(f.row), append(f.row, column)
		for k := first[column]; k != none; k = next[k] {
			row := max(position[rows[k]], position[cols[k]])
			if lastSlot[row] < f.start[column] {
				lastSlot[row], f.row = len(f.row), append(f.row, row)
			}
			f.slot[k] = lastSlot[row]
		}
	}
	f.start, f.value = append(f.start, len(f.row)), make([]float64, len(f.row))
}
