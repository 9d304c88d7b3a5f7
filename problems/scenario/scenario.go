// Package scenario turns a file into a problem.
//
// A scenario is YAML or JSON. Its key "kind" says whether it describes an
// incentive problem or a game, and any table of numbers in it may be the name
// of a .npy, .npz or .csv file. docs/scenarios.md lists every key.
// A file whose name ends in .star is a [Script].
//
// [Load] refuses what it cannot be sure of, with the file, the line and the
// cause, and suggests the nearest key for one that it does not know.
// Where a table has a second reading, as when its first row may be the column
// numbers that pandas writes, Load takes the likelier and warns through
// [log/slog]. That prints to standard error unless the program sets a handler.
package scenario

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
)

// Scenario is a problem read from a file. Only the fields of its kind are set.
type Scenario struct {
	Name string // of the file without its folder and extension, or of the example

	Incentive *incentive.Problem
	Grid      *mdp.Grid // the world of Incentive, unless its model is tabular

	Game *Game

	Script *Script
}

// kinds holds the decoder for each value of the key "kind".
var kinds = []struct {
	name   string
	decode func(s *Scenario, root node)
}{
	{"incentive", decodeIncentive},
	{"game", decodeGame},
}

// Load reads the named file or, if there is none, the built-in example of that name.
//
// Each override is key.path=value, and changes the scenario as if it had been
// written so. The value is YAML, and null removes a key. An item of a list is
// named by its index from 0, by its own key "name", or with all others by *:
//
//	scenario.Load("fire-rescue", "samples=2000", "types.fragile.slip=0.2")
//
// For a script it is name=value, and replaces a top-level assignment.
//
// Load is safe for concurrent use, and its results share nothing.
func Load(name string, overrides ...string) (*Scenario, error) {
	return LoadSeeded(name, 1, overrides...)
}

// LoadSeeded is [Load] with a seed for the draws that scripts make. That of Load is 1, as in the command.
func LoadSeeded(name string, seed uint64, overrides ...string) (*Scenario, error) {
	return LoadFrom(nil, name, seed, overrides...)
}

// LoadGame is [Load] for a file that must hold a game on a network, whose agents can learn.
// They learn with no payments, so it warns if the file has a leader.
func LoadGame(name string, overrides ...string) (*Scenario, error) {
	return LoadGameFrom(nil, name, overrides...)
}

// source is the content of a file, and the folder that names in it refer to.
type source struct {
	file   string
	data   []byte
	folder fs.FS
	seed   uint64 // of the draws in scripts
}

func (src source) decode(overrides []string) (*Scenario, error) {
	s := &Scenario{Name: strings.TrimSuffix(filepath.Base(src.file), filepath.Ext(src.file))}
	if strings.EqualFold(filepath.Ext(src.file), ".py") {
		return nil, fmt.Errorf("%s is a Python file, which is run only where the command line of eval, solve, check, bench or sweep names it", src.file)
	}
	if isScript(src.file) {
		var err error
		if s.Script, err = src.decodeScript(overrides); err != nil {
			return nil, err
		}
		return s, nil
	}
	doc, err := parseDocument(src.file, src.data, src.folder, overrides)
	if err != nil {
		return nil, err
	}
	doc.seed = src.seed
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.name
	}
	root := doc.root()
	if i := root.get("kind").choice(names...); root.ok() {
		kinds[i].decode(s, root)
	}
	if doc.err != nil {
		return nil, doc.err
	}
	return s, nil
}
