package scenario

import (
	"fmt"
	"math"

	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
)

const paymentBytes = 32

// paymentDecoder expands the entries of "payments" into one variable a state and action.
type paymentDecoder struct {
	grid            *mdp.Grid // nil if the model is tabular
	states, actions int
	entryOf         []int32 // by state·actions + action: the entry that pays it, counted from 1
	payments        []incentive.Payment
}

func decodePayments(n node, grid *mdp.Grid, model mdp.Follower) []incentive.Payment {
	states, actions, _ := model.Dims()
	d := paymentDecoder{grid: grid, states: states, actions: actions, entryOf: make([]int32, states*actions)}
	for i, entry := range n.list() {
		if d.add(entry, i); !n.ok() {
			return nil
		}
	}
	return d.payments
}

func (d *paymentDecoder) add(entry node, index int) {
	entry.only("cell", "state", "action", "start", "max")
	states, actions := d.paidStates(entry), d.paidActions(entry.get("action"))
	start := entry.get("start").or(0).nonNegative()
	most := entry.get("max").or(math.Inf(1)).numberWhere("a number that is not negative", func(v float64) bool { return v >= 0 })
	if start > most {
		entry.get("start").fail("the start, %g, is above the max, %g", start, most)
	}
	if !entry.reserve(paymentBytes * float64(len(states)) * float64(len(actions))) {
		return
	}
	for _, s := range states {
		for _, a := range actions {
			if earlier := d.entryOf[s*d.actions+a]; earlier != 0 {
				entry.fail("%s is paid twice: payments.%d names it too", d.describe(s, a), earlier-1)
				return
			}
			d.entryOf[s*d.actions+a] = int32(index + 1)
			d.payments = append(d.payments, incentive.Payment{State: s, Action: a, Start: start, Max: most})
		}
	}
}

func (d *paymentDecoder) describe(state, action int) string {
	if d.grid == nil {
		return fmt.Sprintf("state %d, action %d", state, action)
	}
	row, column := d.grid.Cell(state)
	return fmt.Sprintf("cell [%d, %d], action %s", row, column, d.grid.ActionNames()[action])
}

func (d *paymentDecoder) paidStates(entry node) []int {
	cell, state := entry.get("cell"), entry.get("state")
	var states []int
	switch {
	case cell.present() && state.present():
		entry.fail("give a cell or a state, not both")
	case cell.present() && d.grid == nil:
		cell.fail("only a grid has cells; give a state")
	case cell.is("all") || state.is("all"):
		for s := range d.states {
			if d.grid == nil || !d.grid.IsWall(s) {
				states = append(states, s)
			}
		}
	case d.grid != nil && state.isList():
		state.fail("on a grid, a list here could be a cell or several states; give it as cell")
	case state.present() || d.grid == nil:
		for _, item := range state.oneOrList() {
			states = append(states, d.notWall(item, item.integer(0, d.states-1)))
		}
	case cell.isList() && len(cell.value.Content) > 0 && cell.item(0).isList():
		for _, item := range cell.list() {
			states = append(states, d.cellState(item))
		}
	default:
		states = append(states, d.cellState(cell))
	}
	return states
}

func (d *paymentDecoder) cellState(cell node) int {
	if cell.isList() && len(cell.value.Content) != 2 {
		cell.fail("got %d numbers; want [row, column]", len(cell.value.Content))
	}
	if !cell.expect(cell.isList(), "[row, column], a list of such cells, or all") {
		return 0
	}
	rows, columns := d.grid.Dims()
	state, _ := d.grid.State(cell.item(0).integer(0, rows-1), cell.item(1).integer(0, columns-1))
	return d.notWall(cell, state)
}

func (d *paymentDecoder) notWall(n node, state int) int {
	if d.grid != nil && d.grid.IsWall(state) {
		row, column := d.grid.Cell(state)
		n.fail("cell [%d, %d] is a wall, where no follower can be paid; a cell is [row, column] from 0 at the top left", row, column)
	}
	return state
}

func (d *paymentDecoder) paidActions(n node) []int {
	var actions []int
	if n.is("all") {
		for a := range d.actions {
			actions = append(actions, a)
		}
		return actions
	}
	for _, item := range n.oneOrList() {
		if _, isNumber := parseNumber(item.value); isNumber || d.grid == nil {
			actions = append(actions, item.integer(0, d.actions-1))
		} else {
			actions = append(actions, item.choice(d.grid.ActionNames()...))
		}
	}
	return actions
}
