package graph

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A lowering is one fresh gorgonia graph. Gorgonia merges nodes whose 32-bit hashes collide, so a
// lowering watches for that and is thrown away if it happens.
type lowering struct {
	graph *gorgonia.ExprGraph
	salt  uint32
	nodes map[*gorgonia.Node]bool
}

var errMerged = errors.New("gorgonia merged two different nodes")

// unmerged calls use on fresh lowerings, with new hashes each time, until no nodes are merged.
func unmerged(use func(*lowering) error) (err error) {
	for salt := range uint32(32) {
		l := &lowering{graph: gorgonia.NewGraph(), salt: salt, nodes: map[*gorgonia.Node]bool{}}
		if err = recovered(func() error { return use(l) }); !errors.Is(err, errMerged) {
			break
		}
	}
	return err
}

// vectorLength is the length of the vector that stands for size elements. Gorgonia takes shorter
// vectors for scalars.
func vectorLength(size int) int { return max(size, 2) }

func (l *lowering) input(size int) (*gorgonia.Node, error) {
	name := fmt.Sprintf("input %d.%d", l.salt, len(l.nodes))
	return l.fresh(gorgonia.NewVector(l.graph, tensor.Float64,
		gorgonia.WithShape(vectorLength(size)), gorgonia.WithName(name)))
}

func (l *lowering) apply(op *adapter, children ...*gorgonia.Node) (*gorgonia.Node, error) {
	op.arity, op.id = len(children), l.salt<<24|uint32(len(l.nodes))
	n, err := gorgonia.ApplyOp(op, children...)
	if err != nil {
		return nil, err
	}
	return l.fresh(n)
}

func (l *lowering) fresh(n *gorgonia.Node) (*gorgonia.Node, error) {
	if l.nodes[n] {
		return nil, errMerged
	}
	l.nodes[n] = true
	return n, nil
}

// adapter stands for an expression in gorgonia's graph. It maps flat vectors to a flat vector, and
// its derivative is whatever diff builds.
type adapter struct {
	id          uint32
	arity, size int
	diff        func(cotangent *gorgonia.Node) (gorgonia.Nodes, error)
}

var _ gorgonia.SDOp = (*adapter)(nil)

func (a *adapter) Arity() int           { return a.arity }
func (a *adapter) ReturnsPtr() bool     { return false }
func (a *adapter) CallsExtern() bool    { return false }
func (a *adapter) OverwritesInput() int { return -1 }
func (a *adapter) Hashcode() uint32     { return a.id }
func (a *adapter) String() string       { return fmt.Sprintf("op %d", a.id) }

func (a *adapter) WriteHash(h hash.Hash) { h.Write(binary.LittleEndian.AppendUint32(nil, a.id)) }

// Type returns a fresh type each time, since gorgonia recycles the one it is given.
func (a *adapter) Type() hm.Type {
	types := make([]hm.Type, a.arity+1)
	for i := range types {
		types[i] = gorgonia.TensorType{Dims: 1, Of: tensor.Float64}
	}
	return hm.NewFnType(types...)
}

func (a *adapter) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) {
	return tensor.Shape{vectorLength(a.size)}, nil
}

// Do is never called: these graphs are only differentiated.
func (a *adapter) Do(...gorgonia.Value) (gorgonia.Value, error) { return nil, errors.ErrUnsupported }

func (a *adapter) DiffWRT(inputs int) []bool {
	all := make([]bool, inputs)
	for i := range all {
		all[i] = true
	}
	return all
}

func (a *adapter) SymDiff(_ gorgonia.Nodes, _, cotangent *gorgonia.Node) (gorgonia.Nodes, error) {
	return a.diff(cotangent)
}
