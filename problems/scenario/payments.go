package scenario

import (
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
)

// paymentBytes covers a payment for one state and action, or a pair that shares one.
const paymentBytes = 64

// paymentDecoder expands the entries of "payments" into variables: one for an entry that is shared,
// and otherwise one for each state and action.
type paymentDecoder struct {
	grid            *mdp.Grid // nil if the model is tabular
	states, actions int
	entryOf         []int32        // by state·actions + action: the unshared entry that pays it, counted from 1
	named           map[string]int // the entry that has each name
	payments        []incentive.Payment
}

func decodePayments(n node, grid *mdp.Grid, model mdp.Follower) []incentive.Payment {
	states, actions, _ := model.Dims()
	d := paymentDecoder{grid: grid, states: states, actions: actions, entryOf: make([]int32, states*actions), named: map[string]int{}}
	for i, entry := range n.list() {
		if d.add(entry, i); !n.ok() {
			return nil
		}
	}
	return d.payments
}

func (d *paymentDecoder) add(entry node, index int) {
	entry.only("cell", "state", "action", "start", "max", "shared", "name")
	pairs, shared := d.paidPairs(entry)
	payment := incentive.Payment{
		Start: entry.get("start").or(0).nonNegative(),
		Max:   entry.get("max").or(math.Inf(1)).numberWhere("a number that is not negative", func(v float64) bool { return v >= 0 }),
	}
	if payment.Start > payment.Max {
		entry.get("start").fail("the start, %g, is above the max, %g", payment.Start, payment.Max)
	}
	name := d.name(entry.get("name"), index)
	switch {
	case !entry.ok():
	case shared:
		payment.Name = name
		d.addShared(entry, payment, pairs)
	default:
		for _, pair := range pairs {
			place := pair.State*d.actions + pair.Action
			if earlier := d.entryOf[place]; earlier != 0 {
				entry.fail("%s is paid twice: payments.%d names it too", d.describe(pair), earlier-1)
				return
			}
			d.entryOf[place] = int32(index + 1)
			payment.State, payment.Action, payment.Name = pair.State, pair.Action, name
			if name != "" && len(pairs) > 1 {
				payment.Name += ": " + incentive.Payment{State: pair.State, Action: pair.Action}.Describe(d.grid)
			}
			d.payments = append(d.payments, payment)
		}
	}
}

// addShared adds one variable for all the pairs. Other payments may cover them too.
func (d *paymentDecoder) addShared(entry node, payment incentive.Payment, pairs []incentive.Pair) {
	seen := make(map[incentive.Pair]bool, len(pairs))
	for _, pair := range pairs {
		if seen[pair] {
			entry.fail("%s is paid twice by this shared payment", d.describe(pair))
			return
		}
		seen[pair] = true
	}
	payment.State, payment.Action = pairs[0].State, pairs[0].Action
	if len(pairs) > 1 {
		payment.Shared = &incentive.Sharing{With: pairs[1:]}
	}
	d.payments = append(d.payments, payment)
}

// name returns an entry's name, which must be its own and fit a line of a table, or "".
func (d *paymentDecoder) name(n node, index int) string {
	if !n.present() {
		return ""
	}
	name := n.text()
	if earlier, taken := d.named[name]; taken {
		n.fail("payments.%d is called %.40q too; give each its own name, or list their places under one \"shared\"", earlier, name)
	}
	if strings.TrimSpace(name) == "" || strings.ContainsFunc(name, unicode.IsControl) {
		n.fail("got %.40q; want a name on one line", name)
	}
	d.named[name] = index
	return name
}

// paidPairs returns what an entry pays for, and whether all of that shares one variable.
func (d *paymentDecoder) paidPairs(entry node) (pairs []incentive.Pair, shared bool) {
	places := entry.get("shared").or(false)
	if !places.isList() {
		places.expect(places.is("true") || places.is("false"), "true, false, or a list of places such as {cell: [0, 1], action: east}")
		return d.combinations(entry), places.is("true")
	}
	for _, key := range []string{"cell", "state", "action"} {
		if entry.get(key).present() {
			entry.get(key).fail("shared lists the places; move this key into that list, or write shared: true")
		}
	}
	for _, place := range places.list() {
		pairs = append(pairs, d.combinations(place.only("cell", "state", "action"))...)
	}
	return pairs, true
}

// combinations returns each of a place's actions in each of its states, state by state.
func (d *paymentDecoder) combinations(place node) (pairs []incentive.Pair) {
	states, actions := d.paidStates(place), d.paidActions(place.get("action"))
	if !place.reserve(paymentBytes * float64(len(states)) * float64(len(actions))) {
		return nil
	}
	for _, s := range states {
		for _, a := range actions {
			pairs = append(pairs, incentive.Pair{State: s, Action: a})
		}
	}
	return pairs
}

func (d *paymentDecoder) describe(pair incentive.Pair) string {
	if d.grid == nil {
		return fmt.Sprintf("state %d, action %d", pair.State, pair.Action)
	}
	row, column := d.grid.Cell(pair.State)
	return fmt.Sprintf("cell [%d, %d], action %s", row, column, d.grid.ActionNames()[pair.Action])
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
