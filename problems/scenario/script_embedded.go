package scenario

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/internal/script"
)

// holdsScript reports whether n names a .star file, or is a block of text with a script in it.
func (n node) holdsScript() bool {
	return n.isScalar() && (isScript(n.value.Value) || n.value.Style == yaml.LiteralStyle)
}

// script runs the script that n holds, and returns nil after a fault.
func (n node) script() *script.Script {
	if !n.expect(n.holdsScript(), "the name of a .star file, or a script in a block that opens with |") {
		return nil
	}
	// Blank lines ahead of a block make its line numbers the scenario's.
	src := source{n.doc.name, []byte(strings.Repeat("\n", n.value.Line) + n.value.Value), n.doc.folder, n.doc.seed}
	var err error
	if name := n.value.Value; n.value.Style != yaml.LiteralStyle {
		src.file = name
		if src.data, err = table.ReadBytes(n.doc.folder, name, script.MaxSize); !n.check(err) {
			return nil
		}
		if dir, ok := n.doc.folder.(table.Folder); ok {
			src.file = dir.Resolve(name)
			src.folder = table.Folder{Files: dir.Files, Path: filepath.Dir(src.file)}
		}
	}
	file, err := src.run(nil)
	n.check(err)
	return file
}

// carry returns e, or an expression that carries err under the name of the scenario's key.
func carry(key string, e *graph.Expr, err error) *graph.Expr {
	if err == nil {
		return e
	}
	return graph.At(key, func() []*graph.Expr { return []*graph.Expr{graph.Errorf("%w", err)} })[0]
}

func decodeScriptObjective(n node) incentive.Objective {
	file := n.script()
	if file != nil && !file.Defines("objective") {
		n.fail("the script must define objective(joint, policies, payments)")
	}
	return incentive.ObjectiveFunc(func(o incentive.Outcome) *graph.Expr {
		loss, err := file.Call("objective",
			script.Arg{Name: "joint", Value: o.Joint}, script.Arg{Name: "policies", Value: o.Policies},
			script.Arg{Name: "payments", Value: o.Payments}, script.Arg{Name: "prior", Value: o.Prior})
		if err == nil {
			loss, err = oneNumber(file, "objective", loss)
		}
		return carry("objective", loss, err)
	})
}

func decodeScriptPayoff(n node, _ stageSpec) payoffSpec {
	n.only("script", "theta", "noise")
	theta := n.get("theta").or(0).table(table.Axis{Name: "parameter"}).Data
	if len(theta) == 0 {
		n.get("theta").fail("the list is empty; give at least one number")
	}
	spec, file := decodeReadings(n, theta), n.get("script").script()
	if file != nil && !file.Defines("own") && !file.Defines("pair") {
		n.get("script").fail("the script must define own(x, theta, home), pair(x, y, theta), or both")
	}
	spec.build = func(*model.Stage, []float64, *rand.Rand) (game.Payoff, float64, error) {
		return scriptPayoff{file}, 0, nil
	}
	return spec
}

// A scriptPayoff is the functions own and pair of a script.
type scriptPayoff struct{ file *script.Script }

func (p scriptPayoff) Own(a game.Agents) *graph.Expr {
	return p.rows("own", "agent", a.X, script.Arg{Name: "theta", Value: eachRow(a.Theta, a.X)}, script.Arg{Name: "home", Value: a.Home})
}

func (p scriptPayoff) Pair(pairs game.Pairs) *graph.Expr {
	return p.rows("pair", "pair of neighbours", pairs.X,
		script.Arg{Name: "y", Value: pairs.Y}, script.Arg{Name: "theta", Value: eachRow(pairs.Theta, pairs.X)},
		script.Arg{Name: "radius", Value: graph.Scalar(pairs.Radius)},
		script.Arg{Name: "agent", Value: indices(pairs.From)}, script.Arg{Name: "neighbour", Value: indices(pairs.To)})
}

// rows calls a function, if the script has it, that gives a number for each row of x.
func (p scriptPayoff) rows(name, row string, x *graph.Expr, others ...script.Arg) *graph.Expr {
	if !p.file.Has(name) {
		return nil
	}
	e, err := p.file.Call(name, append([]script.Arg{{Name: "x", Value: x}}, others...)...)
	if want := x.Shape()[:1]; err == nil && !slices.Equal(e.Shape(), want) {
		err = p.file.Errorf(name, "%s returned shape %v, but must give %v, a number for each %s: x has shape %v, so sum with axis=1",
			name, e.Shape(), want, row, x.Shape())
	}
	return carry("payoff", e, err)
}

// eachRow gives θ a row for each of x, so that a script sees one shape whether or not agents agree.
func eachRow(theta, x *graph.Expr) *graph.Expr {
	return ops.Broadcast(theta, x.Shape()[0], theta.Shape()[1])
}

func indices(list []int) *graph.Expr {
	values := make([]float64, len(list))
	for i, k := range list {
		values[i] = float64(k)
	}
	return graph.Const(values)
}
