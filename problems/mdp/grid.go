package mdp

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/internal/limit"
)

const (
	wall     = '#'
	start    = 'S'
	noSensor = '.'
)

// moves are the actions of a grid, in order.
var moves = [...]struct {
	name        string
	down, right int
}{{"north", -1, 0}, {"south", 1, 0}, {"west", 0, -1}, {"east", 0, 1}}

// Grid is a world of square cells, some of them watched by sensors.
//
// Every cell is a state, walls included, numbered by rows from the top left.
// Symbol 0 says that no sensor reported; the sensors follow in sorted order.
// A Grid never changes, and is safe for concurrent use.
type Grid struct {
	rows, columns int
	terrain       []rune // by state
	watched       []rune // by state: the sensor that covers it
	sensors       []rune // sorted
	sinks         string
	detection     []float64 // by sensor
}

// NewGrid returns the grid drawn in terrain, one string a row and one character
// a cell: '#' is a wall, 'S' a start, and any other character names a terrain.
// The terrains whose characters are in sinks are never left.
//
// The sensors are drawn on a picture of the same size. Each character but '.'
// names one, which reports a follower in its cells with probability detection.
// [Grid.WithDetection] gives sensors probabilities of their own.
func NewGrid(terrain, sensors []string, sinks string, detection float64) (*Grid, error) {
	g := &Grid{rows: len(terrain), sinks: sinks}
	var columns int
	var err error
	if g.terrain, g.columns, err = flatten("map", terrain); err != nil {
		return nil, err
	}
	if g.watched, columns, err = flatten("sensors", sensors); err != nil {
		return nil, err
	}
	switch {
	case len(sensors) != g.rows || columns != g.columns:
		return nil, errorAt("grid.sensors", "the sensors are drawn on %d×%d cells, but the map has %d×%d",
			len(sensors), columns, g.rows, g.columns)
	case !slices.Contains(g.terrain, start):
		return nil, errorAt("grid.map", "the map has no start; mark at least one cell S")
	case !(0 <= detection && detection <= 1):
		return nil, errorAt("grid.detection", "detection is %g; a probability must lie in [0, 1]", detection)
	}
	names := slices.Clone(g.watched)
	slices.Sort(names)
	g.sensors = slices.DeleteFunc(slices.Compact(names), func(r rune) bool { return r == noSensor })
	g.detection = slices.Repeat([]float64{detection}, len(g.sensors))
	return g, nil
}

// WithDetection returns a copy of the grid in which the named sensors report with probabilities of
// their own. The other sensors keep theirs.
func (g *Grid) WithDetection(rates map[rune]float64) (*Grid, error) {
	changed := *g
	changed.detection = slices.Clone(g.detection)
	for _, sensor := range slices.Sorted(maps.Keys(rates)) {
		key, rate := "grid.detection."+string(sensor), rates[sensor]
		i, found := slices.BinarySearch(g.sensors, sensor)
		switch {
		case !found:
			return nil, errorAt(key, "detection names the sensor %q, but the grid has only %.80q",
				string(sensor), g.SymbolNames()[1:])
		case !(0 <= rate && rate <= 1):
			return nil, errorAt(key, "the detection of sensor %q is %g; a probability must lie in [0, 1]", string(sensor), rate)
		}
		changed.detection[i] = rate
	}
	return &changed, nil
}

// Detection returns the probability that the sensor of a symbol reports a follower in its cells,
// or 0 if no sensor has that symbol.
func (g *Grid) Detection(symbol int) float64 {
	if symbol < 1 || symbol > len(g.detection) {
		return 0
	}
	return g.detection[symbol-1]
}

// flatten joins the rows of a picture, which must be equally long.
func flatten(name string, rows []string) (cells []rune, columns int, err error) {
	for i, text := range rows {
		row := []rune(text)
		if i == 0 {
			columns = len(row)
		}
		if len(row) != columns {
			return nil, 0, errorAt(fmt.Sprintf("grid.%s.%d", name, i),
				"the %s picture is ragged: row %d has %d cells, but row 0 has %d", name, i, len(row), columns)
		}
		cells = append(cells, row...)
	}
	if len(cells) == 0 {
		return nil, 0, errorAt("grid."+name, "the %s picture is empty; draw one character a cell", name)
	}
	return cells, columns, nil
}

// Dims returns the numbers of rows and columns.
func (g *Grid) Dims() (rows, columns int) { return g.rows, g.columns }

// State returns the state of a cell, and whether the cell is on the grid.
func (g *Grid) State(row, column int) (state int, ok bool) {
	if row < 0 || row >= g.rows || column < 0 || column >= g.columns {
		return -1, false
	}
	return row*g.columns + column, true
}

// Cell returns the row and column of a state.
func (g *Grid) Cell(state int) (row, column int) {
	columns := max(g.columns, 1)
	return state / columns, state % columns
}

// Terrain returns a state's character on the map. What is off the grid is wall.
func (g *Grid) Terrain(state int) rune {
	if state < 0 || state >= len(g.terrain) {
		return wall
	}
	return g.terrain[state]
}

// IsWall reports whether a state cannot be entered.
func (g *Grid) IsWall(state int) bool { return g.Terrain(state) == wall }

// IsSink reports whether a state's terrain is one of the sinks.
func (g *Grid) IsSink(state int) bool { return strings.ContainsRune(g.sinks, g.Terrain(state)) }

// Symbol returns the symbol of the sensor that covers a state, or 0 if none does.
func (g *Grid) Symbol(state int) int {
	if state < 0 || state >= len(g.watched) || g.watched[state] == noSensor {
		return 0
	}
	i, _ := slices.BinarySearch(g.sensors, g.watched[state])
	return i + 1
}

// SymbolNames returns the name of each symbol: "." for nothing, then the sensors.
func (g *Grid) SymbolNames() []string {
	return strings.Split(string(noSensor)+string(g.sensors), "")
}

// ActionNames returns the name of each action: north, south, west and east.
func (g *Grid) ActionNames() []string {
	names := make([]string, len(moves))
	for a, m := range moves {
		names[a] = m.name
	}
	return names
}

// Follower returns a follower on the grid, whose Name, Prior and Discount the
// caller then sets. It starts in any of the start cells with equal probability.
//
// A move goes as intended with probability 1 − 2·slip, and to each side with
// probability slip; into a wall or the edge it stays. Every action earns the
// reward of the terrain occupied, or otherwise if rewards has none for it.
func (g *Grid) Follower(slip float64, rewards map[rune]float64, otherwise float64) (Follower, error) {
	states, symbols := len(g.terrain), len(g.sensors)+1
	if states == 0 {
		return Follower{}, errorAt("grid", "the grid is empty; make it with NewGrid")
	}
	if !(0 <= slip && slip <= 0.5) {
		return Follower{}, errorAt("slip", "slip is %g; it must lie in [0, 0.5], since a move slips to each of two sides", slip)
	}
	// Each action has up to three transitions and a reward, and each symbol a probability.
	const transitionBytes = 32
	perState := len(moves)*(3*transitionBytes+8) + 8*symbols
	if err := limit.CheckMemory("a follower on this grid", float64(states)*float64(perState)); err != nil {
		return Follower{}, err
	}
	f := Follower{
		Initial:     g.initial(),
		Transitions: g.transitions(slip),
		Rewards:     mat.NewDense(states, len(moves), nil),
		Emissions:   mat.NewDense(states, symbols, nil),
	}
	for s, terrain := range g.terrain {
		reward, ok := rewards[terrain]
		if !ok {
			reward = otherwise
		}
		for a := range moves {
			f.Rewards.Set(s, a, reward)
		}
		f.Emissions.Set(s, 0, 1)
		if symbol := g.Symbol(s); symbol != 0 {
			f.Emissions.Set(s, 0, 1-g.Detection(symbol))
			f.Emissions.Set(s, symbol, g.Detection(symbol))
		}
	}
	return f, nil
}

func (g *Grid) initial() []float64 {
	share := 1 / float64(strings.Count(string(g.terrain), string(start)))
	initial := make([]float64, len(g.terrain))
	for s, terrain := range g.terrain {
		if terrain == start {
			initial[s] = share
		}
	}
	return initial
}

// transitions lists, for each state and action, the intended move and the slips to either side.
// Swapping a move's two components turns it through a right angle.
func (g *Grid) transitions(slip float64) []Transition {
	all := make([]Transition, 0, 3*len(moves)*len(g.terrain))
	for s := range g.terrain {
		stuck := g.IsWall(s) || g.IsSink(s)
		for a, m := range moves {
			if stuck {
				all = append(all, Transition{s, a, s, 1})
				continue
			}
			row := [...]Transition{
				{s, a, g.step(s, m.down, m.right), 1 - 2*slip},
				{s, a, g.step(s, m.right, m.down), slip},
				{s, a, g.step(s, -m.right, -m.down), slip},
			}
			all = appendMerged(all, row[:])
		}
	}
	return all
}

// step returns the state that a move from the given one ends in.
func (g *Grid) step(state, down, right int) int {
	row, column := g.Cell(state)
	if next, _ := g.State(row+down, column+right); !g.IsWall(next) {
		return next
	}
	return state
}
