// Package search looks for the best of the many local minima of a leader's objective J.
//
// Good incentives are sparse, and J is flat until a payment changes some type's route. So descent
// alone learns little, and nor do random restarts. The search is a best-first search over sets of
// payments, and each of its starts has three parts.
//
//  1. Scan (scan.go). From a base, vary one payment at a time, and find by bisection the sizes at
//     which the followers' behaviour changes. That takes Bellman solves alone. Each distinct
//     behaviour is a candidate.
//  2. Race (race.go). Rank the candidates by successive halving (Jamieson and Talwalkar, 2016):
//     score all on a small sample with common random numbers, and the best on ever larger ones.
//  3. Descend (descent.go) from the winners, in all payments at once.
//
// The first base is to pay nothing. Later ones are the best points so far, which adds a payment, and
// those points less one of their payments, which exchanges it (bases.go). The best single payments are
// also scanned from parts of each other (lines.go). At the end the distinct optima race once more, with
// descents on larger samples (finish.go).
//
// Where the payments are too many to scan, each is first tried at one size. Where the optima prove to
// be dense, as under a quadratic cost, later starts are descents from the best single payments, and from
// mixtures of two optima (dense.go).
//
// The constants were tuned on random maps with five types and 80 payments, and on one with 3,560.
//
// Tasks run in parallel, but each depends only on its inputs, so a seed gives the same result on any
// number of threads.
package search
