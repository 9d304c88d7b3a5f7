package scenario

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/gradus-go/gradus/problems/mdp"
)

// decodeGrid returns nil if the scenario has no grid, and after a fault.
func decodeGrid(root node) *mdp.Grid {
	n := root.get("grid").only("map", "sinks", "sensors", "detection")
	if !n.present() {
		return nil
	}
	terrain, sensors := picture(n.get("map")), picture(n.get("sensors"))
	sinks := decodeSinks(n.get("sinks"))
	detection, rates := decodeDetection(n.get("detection"))
	if !n.ok() {
		return nil
	}
	grid, err := mdp.NewGrid(terrain, sensors, string(sinks), detection)
	if !root.check(err) {
		return nil
	}
	if grid, err = grid.WithDetection(rates); !root.check(err) {
		return nil
	}
	if bySensor := n.get("detection"); bySensor.isMapping() && !bySensor.get("default").present() {
		for _, sensor := range grid.SymbolNames()[1:] {
			if _, given := rates[[]rune(sensor)[0]]; !given {
				bySensor.fail("sensor %q has no probability; give it one, or give a \"default\"", sensor)
			}
		}
	}
	checkLetterCase(n.get("sinks"), sinks, grid)
	return grid
}

// decodeDetection reads one probability for all sensors, or a mapping that gives some their own.
func decodeDetection(n node) (otherwise float64, rates map[rune]float64) {
	if n.isList() {
		n.fail("got a list; want a probability, or one for each sensor by its character, as in {1: 0.9, 2: 0.5}")
	}
	if !n.isMapping() {
		return n.probability(), nil
	}
	rates = map[rune]float64{}
	for key, value := range n.entries() {
		switch sensor := []rune(key); {
		case key == "default":
			otherwise = value.or(0).probability()
		case len(sensor) != 1:
			value.fail("unknown key; give the character of one sensor, or \"default\"")
		case value.present() || value.at.Line > 0: // An override may remove a sensor's own.
			rates[sensor[0]] = value.probability()
		}
	}
	return otherwise, rates
}

// picture returns the rows of a block of text, or of a list of strings.
// Blanks may stand between all the cells of a row.
func picture(n node) []string {
	var rows []string
	if n.isList() {
		for _, item := range n.list() {
			if !item.present() {
				item.fail("the row is empty; put a row that starts with # in quotes")
			}
			rows = append(rows, item.text())
		}
	} else if n.expect(n.isScalar(), "a picture: | and then one line for each row") {
		rows = splitRows(n)
	}
	cells := 0
	for i, row := range rows {
		parts := strings.Fields(row)
		rows[i] = strings.Join(parts, "")
		width := utf8.RuneCountInString(rows[i])
		if len(parts) > 1 && len(parts) != width {
			n.blockLine(i).fail("row %d has a blank in it; draw one character a cell, with . for open ground and no comment", i)
		}
		if cells += width; cells > maxStates {
			n.fail("the cells are past the limit of %d states", maxStates)
		}
		if !n.ok() {
			return nil
		}
	}
	return rows
}

// splitRows cuts text into lines, or into words where YAML has folded the lines into one.
func splitRows(n node) []string {
	text, split := strings.TrimSpace(n.value.Value), strings.FieldsSeq
	if n.value.Style == yaml.LiteralStyle || strings.Contains(n.value.Value, "\n") && n.value.Style != yaml.FoldedStyle {
		split = strings.Lines
	}
	var rows []string
	for row := range split(text) {
		if strings.TrimSpace(row) != "" && len(rows) <= maxStates {
			rows = append(rows, row)
		}
	}
	return rows
}

func decodeSinks(n node) []rune {
	if !n.present() || n.isList() && len(n.value.Content) == 0 {
		return nil
	}
	var sinks []rune
	for _, item := range n.oneOrList() {
		name := []rune(item.text())
		if len(name) != 1 {
			item.fail("a sink is one character of the map; list them as [A, B]")
			return nil
		}
		sinks = append(sinks, name[0])
	}
	return distinct(sinks)
}

// checkLetterCase refuses a terrain that the map has only in the other letter
// case. One that it lacks altogether is harmless, and lets settings serve many maps.
func checkLetterCase(n node, named []rune, grid *mdp.Grid) {
	named = distinct(named)
	rows, columns := grid.Dims()
	onMap := map[rune]bool{}
	for s := range rows * columns {
		onMap[grid.Terrain(s)] = true
	}
	for _, terrain := range named {
		other := unicode.SimpleFold(terrain)
		if _, isNamed := slices.BinarySearch(named, other); !onMap[terrain] && onMap[other] && !isNamed {
			n.fail("the map has no terrain %q; did you mean %q?", string(terrain), string(other))
		}
	}
}

func distinct(runes []rune) []rune { return slices.Compact(slices.Sorted(slices.Values(runes))) }

func gridFollower(t node, grid *mdp.Grid) mdp.Follower {
	for _, key := range []string{"initial", "transitions", "emissions"} {
		if t.get(key).present() {
			t.get(key).fail("the grid settles this; remove the key, or the grid")
		}
	}
	t.only("name", "prior", "discount", "temperature", "policy_temperature", "slip", "rewards")
	rewards, otherwise := map[rune]float64{}, 0.0
	var named []rune
	for key, value := range t.get("rewards").entries() {
		switch terrain := []rune(key); {
		case key == "default":
			otherwise = value.number()
		case len(terrain) != 1:
			value.fail("unknown key; give one character of the map, or \"default\"")
		case value.present() || value.at.Line > 0: // An override may remove a terrain.
			rewards[terrain[0]], named = value.number(), append(named, terrain[0])
		}
	}
	checkLetterCase(t.get("rewards"), named, grid)
	f, err := grid.Follower(t.get("slip").or(0).number(), rewards, otherwise)
	t.check(err)
	return f
}

// gridFollowerBytes bounds a follower and its normalized copy. An action has up to three outcomes.
func gridFollowerBytes(grid *mdp.Grid) float64 {
	rows, columns := grid.Dims()
	actions, symbols := len(grid.ActionNames()), len(grid.SymbolNames())
	return float64(rows*columns) * float64(3*actions*transitionBytes+2*8*(1+actions+symbols))
}
