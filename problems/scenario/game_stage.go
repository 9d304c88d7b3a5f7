package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/problems/game/model"
)

// stageSpec is a stage that lacks its homes if they are random, and its network if
// that is their spanning tree.
type stageSpec struct {
	model.Stage
	agents int
	disc   model.Ball // of random homes
}

func (spec stageSpec) draw(rng *rand.Rand) (_ *model.Stage, err error) {
	s := spec.Stage
	if s.Network == nil {
		if err := limit.CheckMemory(fmt.Sprintf("laying out %d agents", spec.agents), layoutBytesPerAgent*float64(spec.agents)); err != nil {
			return nil, err
		}
	}
	if s.Homes == nil {
		if s.Homes, err = model.Scatter(spec.agents, spec.disc, rng); err != nil {
			return nil, err
		}
	}
	if s.Network == nil {
		edges, err := model.SpanningTree(s.Homes, s.Dim)
		if err != nil {
			return nil, err
		}
		if s.Network, err = model.NewNetwork(spec.agents, edges); err != nil {
			return nil, err
		}
	}
	return &s, nil
}

func decodeStage(root node) (spec stageSpec) {
	spec.Radius = root.get("radius").positive()
	if homes := root.get("homes"); homes.isMapping() {
		spec.decodeLayout(homes)
	} else {
		spec.Homes, spec.Dim = homes.points("agent", 0)
		spec.agents = len(spec.Homes) / max(1, spec.Dim)
	}
	if !root.ok() {
		return spec
	}
	spec.Region = decodeRegion(root, spec.Dim)
	edges := root.get("edges")
	if edges.expect(!edges.isMapping(), "spanning-tree, or a table of pairs of agents") && !edges.is("spanning-tree") {
		spec.decodeEdges(edges)
	}
	return spec
}

// layoutBytesPerAgent covers a home in the plane, the search for the spanning tree, and the network.
const layoutBytesPerAgent = 128

func (spec *stageSpec) decodeLayout(n node) {
	n.only("count", "layout", "centre", "radius")
	spec.agents, spec.Dim = n.get("count").count(1, model.MaxAgents), 2
	spec.disc = model.Ball{Centre: n.get("centre").vector("coordinate", 2), Radius: n.get("radius").positive()}
	spiral := n.get("layout").or("random").choice("random", "spiral") == 1
	if n.get("count").reserve(layoutBytesPerAgent*float64(spec.agents)) && spiral {
		var err error
		spec.Homes, err = model.Spiral(spec.agents, spec.disc)
		n.check(err)
	}
}

func (spec *stageSpec) decodeEdges(n node) {
	if n.namesFile() && !slices.Contains([]byte(n.value.Value), '.') {
		n.choice("spanning-tree")
	}
	edges := n.edges(spec.agents)
	if n.reserve(64 * float64(len(edges))) {
		var err error
		spec.Network, err = model.NewNetwork(spec.agents, edges)
		n.checkTable(err)
	}
}

func decodeRegion(root node, dim int) model.Region {
	box, ball := root.get("box").only("min", "max"), root.get("ball").only("centre", "radius")
	switch {
	case box.present() && ball.present():
		ball.fail("give a box or a ball, not both")
	case ball.present():
		return model.Ball{Centre: ball.get("centre").vector("coordinate", dim), Radius: ball.get("radius").positive()}
	case box.present():
		b := model.Box{Lower: box.get("min").vector("coordinate", dim), Upper: box.get("max").vector("coordinate", dim)}
		for j := 0; j < dim && root.ok(); j++ {
			if b.Lower[j] > b.Upper[j] {
				box.fail("it is empty: coordinate %d runs from %g to %g", j, b.Lower[j], b.Upper[j])
			}
		}
		return b
	}
	return nil
}

// vector returns size numbers, for which a single number may stand.
func (n node) vector(entry string, size int) []float64 {
	if n.isScalar() && !n.namesFile() {
		return slices.Repeat([]float64{n.number()}, size)
	}
	return n.table(table.Axis{Name: entry, Size: size}).Data
}

// points returns a table with one or more rows of dim coordinates, or of any number if dim
// is 0. A flat list holds points of one coordinate.
func (n node) points(row string, dim int) (data []float64, width int) {
	t := n.anyTable()
	if len(t.Shape) != 1 || dim > 1 {
		t = n.table(table.Axis{Name: row}, table.Axis{Name: "coordinate", Size: dim})
	}
	if len(t.Data) == 0 {
		n.fail("the table is empty; give a row for each %s", row)
		return nil, 0
	}
	return t.Data, len(t.Data) / t.Shape[0]
}
