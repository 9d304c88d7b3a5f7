package structure_test

import (
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/structure"
)

func TestMergeCommonJoinsOnlyEquals(t *testing.T) {
	x := graph.Var("x", 2, 2)
	distinct := func() []*graph.Expr {
		return []*graph.Expr{
			ops.Mean(x), ops.Sum(x), ops.Sum(x, 0), ops.Sum(x, 1), ops.Scale(x, 2), ops.Scale(x, 3),
			ops.Slice(x, 0, 0, 1), ops.Slice(x, 0, 1, 2), ops.Slice(x, 1, 0, 1), ops.Transpose(x, 1, 0),
			ops.Exp(x), ops.StopGradient(ops.Exp(x)), ops.Sub(x, ops.Mean(x)), ops.Sub(ops.Mean(x), x),
		}
	}
	count := len(distinct())
	merged := structure.MergeCommon(append(distinct(), distinct()...))
	for i, a := range merged {
		for j, b := range merged[:i] {
			if same := i%count == j%count; (a == b) != same {
				t.Errorf("expressions %d and %d: merged is %t, want %t", j, i, a == b, same)
			}
		}
	}
}
