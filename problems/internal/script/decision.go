package script

import (
	"cmp"
	"math"
	"slices"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func init() {
	define("soft_bellman", "transitions rewards discount temperature terminal?", numbers, softBellman)
	define("stationary", "transitions", numbers, func(c *call) *graph.Expr { return ops.Stationary(c.expr(0)) })
}

func softBellman(c *call) *graph.Expr {
	m := ops.MDP{Rewards: c.expr(1), Discount: c.expr(2), Temperature: c.expr(3)}
	if table, ok := c.args[0].(*starlark.Dict); ok {
		c.setSparseTransitions(&m, table)
	} else {
		c.setDenseTransitions(&m, c.convert(0, c.args[0]))
	}
	if c.err == nil && c.given(4) {
		m.Terminal = c.terminalStates(c.known(4), m.Rewards.Shape()[0])
	}
	if c.err != nil {
		return graph.Scalar(0)
	}
	return m.SoftBellman()
}

// setDenseTransitions takes an array [action][state][next state].
func (c *call) setDenseTransitions(m *ops.MDP, p *tensor) {
	if len(p.shape) != 3 || p.shape[1] != p.shape[2] {
		c.fail("the transitions have shape %v, want [action][state][next state], or a dictionary of sparse ones", p.shape)
		return
	}
	actions, states := p.shape[0], p.shape[1]
	m.Rewards = byAction(m.Rewards, states, actions)
	if !slices.Equal(m.Rewards.Shape(), graph.Shape{states, actions}) {
		c.fail("transitions of shape %v, as [action][state][next state], need rewards of shape (%d, %d) or (%[2]d), not %[4]v",
			p.shape, states, actions, m.Rewards.Shape())
		return
	}
	if p.varies {
		c.check(c.spend(float64(p.shape.Size())))
		m.Transitions = ops.Transpose(p.graph(), 1, 0, 2)
		return
	}
	var entries []ops.Entry
	for k, v := range p.data {
		if action, state := k/states/states, k/states%states; v != 0 {
			entries = append(entries, ops.Entry{Row: state*actions + action, Col: k % states, Value: v})
		}
	}
	c.setPattern(m, entries)
}

// byAction repeats rewards that are given by state alone.
func byAction(rewards *graph.Expr, states, actions int) *graph.Expr {
	if slices.Equal(rewards.Shape(), graph.Shape{states}) {
		return ops.Broadcast(ops.Stack(1, rewards), states, actions)
	}
	return rewards
}

func (c *call) setPattern(m *ops.MDP, entries []ops.Entry) {
	c.check(c.spend(float64(len(entries))))
	var err error
	if m.Pattern, err = ops.NewSparse(m.Rewards.Size(), m.Rewards.Shape()[0], entries); err != nil {
		c.fail("%w", err)
	}
}

// setSparseTransitions takes a dictionary of four arrays that broadcast together, with an element for
// each transition. The probabilities of repeated transitions add up.
func (c *call) setSparseTransitions(m *ops.MDP, table *starlark.Dict) {
	columns := c.broadcastColumns(table, "state", "action", "next", "probability")
	shape := m.Rewards.Shape()
	if c.err == nil && (len(shape) == 0 || len(shape) > 2 || shape.Size() == 0) {
		c.fail("the rewards have shape %v, want [state][action] or [state]", shape)
	}
	if c.err != nil {
		return
	}
	// With rewards by state alone the actions are counted, and each must have a transition.
	states, actionLimit := shape[0], columns[1].Size()
	if len(shape) == 2 {
		actionLimit = shape[1]
	}
	state := c.indices("state", c.fixedColumn("state", columns[0]), states)
	action := c.indices("action", c.fixedColumn("action", columns[1]), actionLimit)
	next := c.indices("next", c.fixedColumn("next", columns[2]), states)
	if c.err != nil {
		return
	}
	m.Rewards = byAction(m.Rewards, states, slices.Max(action)+1)
	entries := make([]ops.Entry, len(state))
	for k := range entries {
		entries[k] = ops.Entry{Row: state[k]*m.Rewards.Shape()[1] + action[k], Col: next[k]}
	}
	if c.setPattern(m, entries); c.err != nil {
		return
	}
	distinct, places := m.Pattern.Entries(), make([]int, len(entries))
	for k, e := range entries {
		places[k], _ = slices.BinarySearchFunc(distinct, e, func(a, b ops.Entry) int { return cmp.Or(a.Row-b.Row, a.Col-b.Col) })
	}
	m.Transitions = ops.ScatterAdd(columns[3], 0, places, len(distinct))
}

// broadcastColumns returns the values of a dictionary with just the given keys, as vectors of one length.
func (c *call) broadcastColumns(table *starlark.Dict, keys ...string) []*graph.Expr {
	columns, all := make([]*graph.Expr, len(keys)), graph.Scalar(0)
	for i, key := range keys {
		v, found, _ := table.Get(starlark.String(key)) // A string can always be hashed.
		if !found || table.Len() != len(keys) {
			c.fail("sparse transitions need exactly the keys %q, not %.200s", keys, starlark.NewList(table.Keys()))
			return nil
		}
		columns[i] = c.convert(0, v).graph()
		before := all.Shape()
		if all = ops.Add(all, columns[i]); all.Err() != nil {
			c.fail("%q has shape %v, which does not broadcast with the %v of the keys %q", key, columns[i].Shape(), before, keys[:i])
			return nil
		}
	}
	if all.Size() == 0 {
		c.fail("the sparse transitions are empty")
	}
	c.check(c.spendNumbers(float64(len(keys)) * float64(all.Size())))
	for i, column := range columns {
		columns[i] = ops.Reshape(ops.Broadcast(column, all.Shape()...), -1)
	}
	return columns
}

func (c *call) fixedColumn(key string, column *graph.Expr) []float64 {
	if !column.IsConst() {
		c.fail("%q must be fixed, but depends on the variables", key)
		return nil
	}
	values, err := column.Value()
	c.check(err)
	return values
}

// indices returns values that must be whole numbers below a limit.
func (c *call) indices(name string, values []float64, limit int) []int {
	list := make([]int, len(values))
	for k, v := range values {
		if v != math.Trunc(v) || v < 0 || v >= float64(limit) {
			c.fail("%q holds %v, want whole numbers from 0 to %d", name, v, limit-1)
			return nil
		}
		list[k] = int(v)
	}
	return list
}

// terminalStates takes the numbers of states, or a boolean for each state.
func (c *call) terminalStates(t *tensor, states int) (terminal []int) {
	if t.kind != boolean || len(t.data) == 0 {
		list := c.indices("terminal", t.data, states)
		if looksLikeMask := len(list) == states && states > 2 && slices.Max(list) <= 1; looksLikeMask {
			c.fail("terminal has a 0 or 1 for each state; give booleans, or the numbers of the terminal states")
		}
		return list
	}
	if !slices.Equal(t.shape, graph.Shape{states}) {
		c.fail("terminal holds booleans of shape %v, want one for each of the %d states", t.shape, states)
	}
	for state, v := range t.data {
		if v != 0 {
			terminal = append(terminal, state)
		}
	}
	return terminal
}
