package scenario

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/problems/internal/script"
	"github.com/gradus-go/gradus/solvers"
)

// Script is the problem that a .star file states, as graphs in the variable X.
// It has an Objective or a Game. docs/scripts.md describes the language.
type Script struct {
	X      *graph.Expr // with the shape of the script's start
	Start  []float64
	Bounds solvers.Box
	// Variables name the entries of X, which is then a vector, if the script's start is a dictionary.
	Variables []Variable

	Objective   *graph.Expr   // to minimise; it has no axes
	Game        *game.General // with the bounds and the constraints
	Constraints []*graph.Expr // every element must be at most zero
	Equalities  []*graph.Expr // every element must be zero
	// PlayerConstraints and PlayerEqualities hold those that bind each player of a game alone, if there are any.
	PlayerConstraints, PlayerEqualities [][]*graph.Expr

	// Gradient is the script's own derivation of the gradient, or of a game's pseudo-gradient, if it gives one.
	Gradient *graph.Expr
	// Terms and Constants name the objective's summands and the script's numbers, for diagnoses.
	Terms     map[string]*graph.Expr
	Constants map[string]float64

	source *script.Script // nil unless a file was read
}

// CancelWith has the inner solves in the script's graphs, those of root, minimize and equilibrium, fail
// once ctx has ended. That holds until release is called. While several contexts are given, all must end.
func (s *Script) CancelWith(ctx context.Context) (release func()) {
	if s.source == nil {
		return func() {}
	}
	return s.source.CancelWith(ctx)
}

func isScript(file string) bool { return strings.EqualFold(filepath.Ext(file), ".star") }

// run runs the top level of a script. It prints to standard error.
func (src source) run(overrides []string) (*script.Script, error) {
	text, err := table.Text(src.data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", src.file, err)
	}
	return script.Run(script.Source{File: src.file, Text: text, Tables: confined(src.folder), Output: os.Stderr, Overrides: overrides, Seed: src.seed})
}

func confined(folder fs.FS) fs.FS {
	if dir, ok := folder.(table.Folder); ok {
		return dir.Confined()
	}
	return folder
}

// A scriptReader fills in a Script from the names that a file defines.
type scriptReader struct {
	*Script
	file *script.Script
}

func (src source) decodeScript(overrides []string) (*Script, error) {
	file, err := src.run(overrides)
	if err != nil {
		return nil, err
	}
	r := scriptReader{&Script{Constants: file.Numbers(), source: file}, file}
	for _, read := range []func() error{r.refuseIgnored, r.kind, r.start, r.bounds, r.objective, r.constraints, r.equalities, r.game, r.gradient, r.terms} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	for _, name := range []string{"start", "lower", "upper"} {
		delete(r.Constants, name)
	}
	return r.Script, nil
}

// kind tells an objective from a game, and reads a game's players.
func (r scriptReader) kind() error {
	switch has := r.file.Has; {
	case has("objective") && has("players") && has("cost"):
		return r.file.Errorf("objective", "give objective(x), or players and cost(i, x), but not both")
	case has("constraint") && !has("constraints"):
		return r.file.Errorf("constraint", "constraint would be ignored: name it constraints")
	case has("objective"):
		return nil
	case !has("players") || !has("cost") && !r.file.IsEntryPoint("costs"):
		return r.file.Errorf("", "a script defines objective(x) or, for a game, players and cost(i, x) or costs(x)")
	}
	sizes, shape, err := r.file.Array("players")
	if err != nil {
		return err
	}
	invalid := func(n float64) bool { return n < 1 || n != math.Trunc(n) }
	if len(shape) != 1 || len(sizes) == 0 || slices.ContainsFunc(sizes, invalid) || floats.Sum(sizes) > table.MaxNumbers {
		return r.file.Errorf("players", "players lists how many variables each player owns, such as [2, 1], up to %d in all", table.MaxNumbers)
	}
	r.Game = new(game.General)
	for _, n := range sizes {
		r.Game.Players = append(r.Game.Players, int(n))
	}
	r.Start = make([]float64, int(floats.Sum(sizes)))
	return nil
}

// start reads the start, which for a game is zero unless given.
func (r scriptReader) start() (err error) {
	start, shape := r.Start, graph.Shape{len(r.Start)}
	switch {
	case r.file.IsDictionary("start"):
		start, err = r.namedStart()
		shape = graph.Shape{len(start)}
	case r.file.Has("start"):
		start, shape, err = r.file.Array("start")
	}
	if err != nil {
		return err
	}
	if r.Game != nil && len(shape) == 0 {
		start, shape = slices.Repeat(start, len(r.Start)), graph.Shape{len(r.Start)}
	}
	switch {
	case len(start) == 0:
		return r.file.Errorf("start", "give the first value of x, which sets its shape too, as in start = [1.0, 2.0]")
	case r.Game != nil && len(start) != len(r.Start):
		return r.file.Errorf("start", "start has shape %v, but the players own %d variables", shape, len(r.Start))
	case floats.HasNaN(start):
		return r.file.Errorf("start", "start holds NaN")
	}
	r.Start, r.X = start, graph.Var("x", shape...)
	return nil
}

func (r scriptReader) bounds() error {
	lower, err := r.bound("lower")
	upper, err2 := r.bound("upper")
	if err := cmp.Or(err, err2); err != nil {
		return err
	}
	r.Bounds = solvers.Box{Lower: lower, Upper: upper}
	if err := r.Bounds.Project(slices.Clone(r.Start)); err != nil {
		return r.file.Errorf("lower", "%w", err)
	}
	return nil
}

// bound returns one number, or one for each variable, from a list that broadcasts to x or is flat.
func (r scriptReader) bound(name string) ([]float64, error) {
	if !r.file.Has(name) {
		return nil, nil
	}
	if r.file.IsDictionary(name) {
		return r.namedBound(name)
	}
	values, shape, err := r.file.Array(name)
	if err != nil || len(values) == 1 || slices.Equal(shape, graph.Shape{len(r.Start)}) {
		return values, err
	}
	if values, err = ops.Broadcast(graph.Const(values, shape...), r.X.Shape()...).Value(); err != nil {
		return nil, r.file.Errorf(name, "%s has shape %v, which does not broadcast to the start's %v", name, shape, r.X.Shape())
	}
	return values, nil
}

// oneNumber returns what the named function gave, without axes.
func oneNumber(file *script.Script, name string, e *graph.Expr) (*graph.Expr, error) {
	if e.Size() != 1 {
		return nil, file.Errorf(name, "%s returned shape %v, but must give one number: sum it", name, e.Shape())
	}
	return ops.Reshape(e), nil
}

func (r scriptReader) objective() (err error) {
	if r.Game != nil {
		return nil
	}
	if r.Objective, err = r.file.Call("objective", r.x()); err == nil {
		r.Objective, err = oneNumber(r.file, "objective", r.Objective)
	}
	return err
}

func (r scriptReader) constraints() (err error) {
	if r.file.Has("constraints") {
		r.Constraints, err = r.callForList("constraints")
	}
	return err
}

func (r scriptReader) equalities() (err error) {
	if r.file.IsEntryPoint("equalities") {
		r.Equalities, err = r.callForList("equalities")
	}
	return err
}

// callForList calls a function of x that gives one expression or several.
func (r scriptReader) callForList(name string) (exprs []*graph.Expr, err error) {
	parts, err := r.file.CallParts(name, r.x())
	for _, part := range parts {
		exprs = append(exprs, part.Value)
	}
	return exprs, err
}

func (r scriptReader) gradient() error {
	if !r.file.Has("gradient") {
		return nil
	}
	parts, err := r.file.CallLike("gradient", r.x())
	if err != nil {
		return err
	}
	if r.Gradient = parts[0]; len(parts) > 1 {
		r.Gradient = graphfunc.Flatten(parts)
	}
	got, want := r.Gradient.Shape(), r.X.Shape()
	transposed := len(got) == 2 && slices.Equal(want, graph.Shape{got[1], got[0]}) // a mistake for check to diagnose
	if got.Size() != want.Size() || len(got) > 1 && len(want) > 1 && !slices.Equal(got, want) && !transposed {
		return r.file.Errorf("gradient", "gradient returned shape %v, but x has shape %v", got, want)
	}
	return nil
}

// terms leaves the name alone unless it is a function's, since a script may use it for data.
func (r scriptReader) terms() error {
	if r.Game != nil || !r.file.Defines("terms") {
		return nil
	}
	parts, err := r.file.CallParts("terms", r.x())
	r.Terms = map[string]*graph.Expr{}
	for _, part := range parts {
		r.Terms[part.Name] = ops.Sum(part.Value)
	}
	return err
}
