package graph

import (
	"errors"
	"testing"

	"gorgonia.org/gorgonia"
)

func TestMergedNodesAreNoticedAndRetried(t *testing.T) {
	var salts []uint32
	err := unmerged(func(l *lowering) error {
		salts = append(salts, l.salt)
		x, err := l.input(2)
		if err != nil {
			return err
		}
		first := &adapter{size: 2}
		if _, err := l.apply(first, x); err != nil || l.salt > 0 {
			return err
		}
		twin := *first // the same hash, as in a collision
		n, err := gorgonia.ApplyOp(&twin, x)
		if err == nil {
			_, err = l.fresh(n)
		}
		return err
	})
	if err != nil || len(salts) != 2 || salts[0] == salts[1] {
		t.Errorf("salts %v, error %v; want one retry", salts, err)
	}
}

// If gorgonia merges two of the sums that it inserts, one cotangent is lifted twice.
func TestMergedSumsAreNoticed(t *testing.T) {
	l := &lowering{graph: gorgonia.NewGraph(), nodes: map[*gorgonia.Node]bool{}}
	a, _ := l.input(2)
	b, _ := l.input(2)
	r := &reverse{lowering: l, unused: map[*gorgonia.Node][]*Expr{a: {Scalar(1)}, b: {Scalar(2)}}}
	both := gorgonia.Must(gorgonia.Add(a, b))
	if value, err := sum(r.lift(both), nil).Value(); err != nil || r.err != nil || value[0] != 3 {
		t.Fatalf("the sum is %v, %v, %v", value, err, r.err)
	}
	if r.lift(both); !errors.Is(r.err, errMerged) {
		t.Errorf("a second use gave %v", r.err)
	}
}
