package incentive

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gradus-go/gradus/problems/mdp"
)

// maxListed is the most states, or actions, that a description spells out.
const maxListed = 3

// Describe names a payment in a few words: by its Name if it has one, and otherwise by what it pays
// for, as in "cells [0, 3] [0, 4], north or east". The grid is nil for a tabular model.
func (p Payment) Describe(grid *mdp.Grid) string {
	if p.Name != "" {
		return p.Name
	}
	pairs := p.Pairs()
	var states, actions []int
	for _, pair := range pairs {
		states, actions = append(states, pair.State), append(actions, pair.Action)
	}
	slices.Sort(states)
	slices.Sort(actions)
	states, actions = slices.Compact(states), slices.Compact(actions)
	if everyCombination := len(states)*len(actions) == len(pairs); !everyCombination {
		return fmt.Sprintf("%s, and %d more", Payment{State: p.State, Action: p.Action}.Describe(grid), len(pairs)-1)
	}
	if grid == nil {
		return plural("state", states) + " " + list(states, strconv.Itoa, " or ") + ", " +
			plural("action", actions) + " " + list(actions, strconv.Itoa, " or ")
	}
	cells := plural("cell", states) + " " + list(states, func(state int) string {
		row, column := grid.Cell(state)
		return fmt.Sprintf("[%d, %d]", row, column)
	}, " ")
	names := grid.ActionNames()
	if len(actions) == len(names) {
		return cells + ", any move"
	}
	return cells + ", " + list(actions, func(action int) string {
		if action < 0 || action >= len(names) {
			return fmt.Sprint("action ", action)
		}
		return names[action]
	}, " or ")
}

func plural(noun string, items []int) string {
	if len(items) > 1 {
		return noun + "s"
	}
	return noun
}

// list joins the names of a few items, or gives the first of many and counts the rest.
func list(items []int, name func(int) string, separator string) string {
	if len(items) > maxListed {
		return fmt.Sprintf("%s and %d more", name(items[0]), len(items)-1)
	}
	names := make([]string, len(items))
	for k, item := range items {
		names[k] = name(item)
	}
	return strings.Join(names, separator)
}
