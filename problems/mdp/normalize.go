package mdp

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// roundingTolerance is how far from 1 a sum of probabilities may be. It admits tables kept in half
// precision, and three times 0.333, for which it must be a little over 0.001.
const roundingTolerance = 1.001e-3

// Normalize checks the followers and returns copies of them in which
//   - transitions are sorted by state, action and next state, with duplicates
//     added up and zeros dropped;
//   - the priors and every distribution sum to 1;
//   - a follower without a name is called type0, type1, … by its position.
//
// A sum within 0.001 of 1 is taken to be rounded, and is rescaled. Any other is
// an error that names the type, the action, the state and the sum. Normalizing
// the result again changes no bit of it.
func Normalize(followers []Follower) ([]Follower, error) { return NormalizeOver(followers, 0) }

// NormalizeOver is [Normalize] for followers who plan over a horizon of so many steps, and may then
// have a discount of 1. A horizon of zero is infinite.
func NormalizeOver(followers []Follower, horizon int) ([]Follower, error) {
	if horizon < 0 {
		return nil, errorAt("horizon", "the horizon is %d; give a number of steps, or 0 for no end", horizon)
	}
	if len(followers) == 0 {
		return nil, errorAt("types", "there are no types of follower; give at least one")
	}
	out := slices.Clone(followers)
	priors := make([]float64, len(out))
	for i := range out {
		f := &out[i]
		f.Name = cmp.Or(f.Name, fmt.Sprint("type", i))
		err := f.checkDims(out[0])
		if err == nil {
			err = f.normalize(horizon)
		}
		if err != nil {
			return nil, errorAt(fmt.Sprintf("types.%d.%s", i, err.key), "type %q: %s", f.Name, err.message)
		}
		priors[i] = f.Prior
	}
	if err := rescale(priors); err != nil {
		return nil, errorAt("types", "priors of the types: %v", err)
	}
	for i := range out {
		out[i].Prior = priors[i]
	}
	return out, nil
}

// checkDims checks that the shapes of f's tables fit each other and those of the first follower.
func (f *Follower) checkDims(first Follower) *keyError {
	states, actions, symbols := f.Dims()
	wantStates, wantActions, wantSymbols := first.Dims()
	switch {
	case states == 0 || actions == 0:
		return errorAt("rewards", "rewards are missing; give a table of [state][action]")
	case symbols == 0:
		return errorAt("emissions", "emissions are missing; give a table of [state][symbol]")
	case states != wantStates || actions != wantActions:
		return errorAt("rewards", "rewards have shape (%d, %d), but those of type %q have (%d, %d) for [state][action]",
			states, actions, first.Name, wantStates, wantActions)
	case len(f.Initial) != states:
		return errorAt("initial", "initial has %d entries; want %d, one for each row of rewards", len(f.Initial), states)
	}
	if rows, _ := f.Emissions.Dims(); rows != states || symbols != wantSymbols {
		return errorAt("emissions", "emissions have shape (%d, %d); want (%d, %d) for [state][symbol]",
			rows, symbols, states, wantSymbols)
	}
	return nil
}

// normalize replaces f's tables by checked copies.
func (f *Follower) normalize(horizon int) *keyError {
	if !isProbability(f.Prior) {
		return errorAt("prior", "prior is %g; it must lie in [0, 1]", f.Prior)
	}
	switch {
	case horizon == 0 && !(0 <= f.Discount && f.Discount < 1):
		return errorAt("discount", "discount is %g; it must be at least 0 and below 1, or values have no limit; "+
			"with a horizon it may be 1", f.Discount)
	case !(0 <= f.Discount && f.Discount <= 1):
		return errorAt("discount", "discount is %g; it must lie in [0, 1]", f.Discount)
	case !(f.Temperature >= 0) || math.IsInf(f.Temperature, 1):
		return errorAt("temperature", "the temperature is %g; it must be positive and finite", f.Temperature)
	case !(f.PolicyTemperature >= 0) || math.IsInf(f.PolicyTemperature, 1):
		return errorAt("policy_temperature", "the policy temperature is %g; it must be positive and finite", f.PolicyTemperature)
	}
	f.Initial, f.Rewards, f.Emissions = slices.Clone(f.Initial), mat.DenseCopyOf(f.Rewards), mat.DenseCopyOf(f.Emissions)
	if err := rescale(f.Initial); err != nil {
		return errorAt("initial", "initial: %v", err)
	}
	for s := range f.Initial {
		for a, r := range f.Rewards.RawRowView(s) {
			if math.IsNaN(r) || math.IsInf(r, 0) {
				return errorAt(fmt.Sprint("rewards.", s), "the reward of state %d, action %d is %g; it must be finite", s, a, r)
			}
		}
		if err := rescale(f.Emissions.RawRowView(s)); err != nil {
			return errorAt(fmt.Sprint("emissions.", s), "emissions of state %d: %v", s, err)
		}
	}
	return f.normalizeTransitions()
}

// normalizeTransitions sorts, merges and rescales the transitions. A row is those of one state and action.
func (f *Follower) normalizeTransitions() *keyError {
	states, actions, _ := f.Dims()
	for _, t := range f.Transitions {
		negative := min(t.State, t.Action, t.Next) < 0
		tooLarge := max(t.State, t.Next) >= states || t.Action >= actions
		if negative || tooLarge {
			return errorAt("transitions", "the transition from state %d by action %d to state %d is out of range: "+
				"states run from 0 to %d and actions from 0 to %d", t.State, t.Action, t.Next, states-1, actions-1)
		}
		if !isProbability(t.Probability) {
			return errorAt(rowKey(t.State, t.Action), "transitions of action %d, state %d: the probability of next state %d is %g; "+
				"it must lie in [0, 1]", t.Action, t.State, t.Next, t.Probability)
		}
	}
	grouped, ends := groupByRow(f.Transitions, states, actions)
	kept, begin := grouped[:0], 0
	for i, end := range ends {
		first := len(kept)
		kept = appendMerged(kept, grouped[begin:end])
		row, sum := kept[first:], 0.0
		for _, t := range row {
			sum += t.Probability
		}
		by, err := divisor(sum, len(row))
		if err != nil {
			s, a := i/actions, i%actions
			return errorAt(rowKey(s, a), "transitions of action %d, state %d: %v", a, s, err)
		}
		for j := range row {
			row[j].Probability /= by
		}
		begin = end
	}
	f.Transitions = slices.Clip(kept)
	return nil
}

func rowKey(state, action int) string { return fmt.Sprintf("transitions.%d.%d", action, state) }

// groupByRow is a stable counting sort by state and action. Row
// state·actions + action of the result stops at ends[row].
func groupByRow(transitions []Transition, states, actions int) (grouped []Transition, ends []int) {
	next := make([]int, states*actions+1)
	for _, t := range transitions {
		next[t.State*actions+t.Action+1]++
	}
	for row := range states * actions {
		next[row+1] += next[row]
	}
	grouped = make([]Transition, len(transitions))
	for _, t := range transitions {
		row := t.State*actions + t.Action
		grouped[next[row]] = t
		next[row]++
	}
	return grouped, next[:states*actions]
}

// appendMerged sorts row and appends one nonzero entry for each of its next
// states. The row may lie in dst's spare capacity.
func appendMerged(dst, row []Transition) []Transition {
	slices.SortStableFunc(row, func(a, b Transition) int { return cmp.Compare(a.Next, b.Next) })
	first := len(dst)
	for _, t := range row {
		if last := len(dst) - 1; last >= first && dst[last].Next == t.Next {
			dst[last].Probability += t.Probability
		} else if t.Probability != 0 {
			dst = append(dst, t)
		}
	}
	return dst
}

// rescale makes the distribution p sum to 1, in place.
func rescale(p []float64) error {
	sum := 0.0
	for i, v := range p {
		if !isProbability(v) {
			return fmt.Errorf("entry %d is %g; a probability must lie in [0, 1]", i, v)
		}
		sum += v
	}
	by, err := divisor(sum, len(p))
	if err != nil {
		return err
	}
	for i := range p {
		p[i] /= by
	}
	return nil
}

// divisor returns what n probabilities with the given sum must be divided by.
// That is 1 where floating point alone explains the sum, as it does after one
// division, and this is what makes Normalize idempotent.
func divisor(sum float64, n int) (float64, error) {
	const epsilon = 0x1p-52 // each division and each addition is off by at most half of this
	switch miss := math.Abs(sum - 1); {
	case miss <= float64(n+1)*epsilon:
		return 1, nil
	case miss <= roundingTolerance:
		return sum, nil
	}
	return 0, fmt.Errorf("the probabilities sum to %.6g; they must sum to 1, within 0.001", sum)
}

// isProbability reports whether p lies in [0, 1], or is rounded to just above. It is false for NaN.
func isProbability(p float64) bool { return 0 <= p && p <= 1+roundingTolerance }
