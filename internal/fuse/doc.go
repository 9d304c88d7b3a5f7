// Package fuse compiles a graph of array operations into loop nests.
//
// A Builder takes the operations one at a time. It merges repeated work, and turns broadcasts,
// transposes and slices into index maps on the edges, so that they are never copies. Plan then runs
// these passes, each of which has a file:
//
//	unroll     decides how many short axes the size of the program lets it unroll
//	products   finds the sums of products that are matrix products
//	constants  computes, once, what depends on no input
//	roots      chooses the nodes that get a loop nest; the others are inlined into those that read them
//	tiles      groups roots that share an axis into loops over cache-sized tiles of it
//	kernels    fuses the roots of a tile, or those too small to tile, that have the same loops
//	lower      writes a kernel's body, with short axes unrolled and the loops cut at concatenations
//	vectorise  chooses the innermost loop, and the layout of what the kernel stores
//	memory     places the stored values, and reuses the memory of those that are dead
//
// Some terms recur. A node's domain is the set of indices over which it iterates: its result's axes and
// those that it reduces. A row is one index of a tiled axis. A root is local if it is read only within
// its own tile, and then takes the memory of one tile and not of the whole array. A task is a run of
// tiles that one thread takes. Tiles and tasks are cut by the size of the problem alone, and partial
// sums are joined in order, so results do not depend on the number of threads.
package fuse
