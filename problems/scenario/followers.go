package scenario

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/problems/mdp"
)

// transitionBytes covers a transition as it is read and its normalized copy.
const transitionBytes = 2 * 32

// decodeFollowers returns the normalized types, on the grid unless that is nil.
func decodeFollowers(root node, grid *mdp.Grid, horizon int) []mdp.Follower {
	types := root.get("types").list()
	if len(types) > maxTypes {
		root.get("types").fail("%d types are past the limit of %d", len(types), maxTypes)
	}
	if grid != nil {
		root.get("types").reserve(float64(len(types)) * gridFollowerBytes(grid))
	}
	var followers []mdp.Follower
	for i, t := range types {
		if !root.ok() {
			return nil
		}
		var f mdp.Follower
		switch {
		case grid != nil:
			f = gridFollower(t, grid)
		case i == 0:
			f = tabularFollower(t, mdp.Follower{})
		default:
			f = tabularFollower(t, followers[0])
		}
		f.Name = t.get("name").or(fmt.Sprint("type", i)).text()
		if slices.ContainsFunc(followers, func(other mdp.Follower) bool { return other.Name == f.Name }) {
			t.get("name").fail("two types are called %.40q; give each its own name", f.Name)
		}
		f.Prior = t.get("prior").or(1 / float64(len(types))).probability()
		if t.get("prior").present() != types[0].get("prior").present() {
			t.fail("only some types have a prior; give all of them one, or none for equal priors")
		}
		f.Discount = t.get("discount").number()
		f.Temperature, f.PolicyTemperature = ownTemperatures(root, t)
		followers = append(followers, f)
	}
	if !root.ok() {
		return nil
	}
	followers, err := mdp.NormalizeOver(followers, horizon)
	root.check(err)
	return followers
}

// ownTemperatures returns τ and τ′ of the type t, or zeros where the scenario's serve.
func ownTemperatures(root, t node) (temperature, policyTemperature float64) {
	temperature, policyTemperature = positiveOrZero(t.get("temperature")), positiveOrZero(t.get("policy_temperature"))
	if policyTemperature == 0 && !root.get("policy_temperature").present() {
		policyTemperature = temperature
	}
	return temperature, policyTemperature
}

// tabularFollower reads tables whose sizes are those of like, unless that is empty.
func tabularFollower(t node, like mdp.Follower) mdp.Follower {
	if t.get("slip").present() {
		t.get("slip").fail("only a scenario with a grid has slip; give a grid, or transitions in place of slip")
	}
	t.only("name", "prior", "discount", "temperature", "policy_temperature", "initial", "transitions", "rewards", "emissions")
	states, actions, symbols := like.Dims()
	f := mdp.Follower{Initial: t.get("initial").table(table.Axis{Name: "state", Size: states}).Data}
	if states = len(f.Initial); states == 0 || states > maxStates {
		t.get("initial").fail("there are %d states; the limit is from 1 to %d", states, maxStates)
	}
	var found int
	if f.Transitions, found = decodeTransitions(t.get("transitions"), states); actions != 0 && found != actions {
		t.get("transitions").fail("there are %d actions, but type %q has %d", found, like.Name, actions)
	}
	state := table.Axis{Name: "state", Size: states}
	f.Rewards = matrix(t.get("rewards"), state, table.Axis{Name: "action", Size: found})
	f.Emissions = matrix(t.get("emissions"), state, table.Axis{Name: "symbol", Size: symbols})
	return f
}

func decodeTransitions(n node, states int) (transitions []mdp.Transition, actions int) {
	t, entries := n.anyTable(), 0
	if !n.ok() {
		return nil, 0
	}
	actions, err := t.Transitions(states, func(_, _, _ int, _ float64) { entries++ })
	if err == nil && actions == 0 {
		n.fail("the table is empty")
	}
	if !n.checkTable(err) || !n.reserve(transitionBytes*float64(entries)) {
		return nil, 0
	}
	transitions = make([]mdp.Transition, 0, entries)
	_, err = t.Transitions(states, func(state, action, next int, p float64) {
		transitions = append(transitions, mdp.Transition{State: state, Action: action, Next: next, Probability: p})
	})
	n.checkTable(err)
	return transitions, actions
}

// matrix returns nil after a fault.
func matrix(n node, rows, columns table.Axis) *mat.Dense {
	t := n.table(rows, columns)
	if len(t.Data) == 0 {
		n.fail("the table is empty")
	}
	if !n.reserve(8 * float64(len(t.Data))) { // For the normalized copy.
		return nil
	}
	return mat.NewDense(t.Shape[0], t.Shape[1], t.Data)
}
