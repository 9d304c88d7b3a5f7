package scenario

import (
	"errors"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/internal/script"
)

// HasLeader reports whether the file has the key "leader".
func (g *Game) HasLeader() bool { return g.leader != nil }

// DrawLeader returns the file's leader, with the game of a seed.
func (g *Game) DrawLeader(seed uint64) (*game.Leader, error) {
	if g.leader == nil {
		return nil, errors.New(`the game has no leader: add "leader: {}"`)
	}
	drawn, err := g.Draw(seed)
	if err != nil {
		return nil, err
	}
	leader := *g.leader
	leader.Game, leader.Payments = drawn, slices.Clone(leader.Payments)
	return &leader, leader.Validate()
}

// decodeLeader returns a leader who lacks only the game, or nil if there is none.
func decodeLeader(root node, stage stageSpec) *game.Leader {
	n := root.get("leader")
	if leftEmpty := !n.present() && n.at.Value == "leader" && n.doc.setBy[n.at] == ""; leftEmpty {
		n.fail(`it is empty; write "leader: {}" for a leader who may pay every agent and maximises welfare, or remove the key`)
	}
	if n.present() && !n.isMapping() {
		n.expect(false, `a mapping, such as {} or {budget: 10}`)
	}
	if !n.only("payments", "cost", "budget", "objective").present() {
		return nil
	}
	cost := n.get("cost")
	if cost.isMapping() && cost.get("expected").present() {
		cost.get("expected").fail("a game's payments are certain; the weight of the money that changes hands is cost.paid")
	}
	cost.only("l1", "l2", "paid")
	leader := &game.Leader{
		Cost: game.PaymentCost{
			L1: cost.get("l1").or(0).nonNegative(), L2: cost.get("l2").or(0).nonNegative(), Paid: cost.get("paid").or(0).nonNegative(),
		},
		Objective: decodeLeaderObjective(n.get("objective")),
	}
	if payments := n.get("payments"); payments.present() && !payments.is("all") {
		leader.Payments = decodeRates(payments, stage)
	}
	if budget := n.get("budget"); budget.present() {
		var least float64
		for _, p := range leader.Payments {
			least += max(0, p.Min, -p.Max)
		}
		if leader.Budget = budget.positive(); least > leader.Budget {
			budget.fail("it is below %g, the least that the payments' bounds allow their magnitudes to sum to", least)
		}
	}
	return leader
}

func decodeLeaderObjective(n node) func(game.Play) *graph.Expr {
	if !n.holdsScript() {
		n.or("welfare").expect(n.or("welfare").is("welfare"), "welfare, the name of a .star file, or a script in a block that opens with |")
		return nil
	}
	file := n.script()
	if file != nil && !file.Defines("objective") {
		n.fail("the script must define objective(actions, payments, payoffs), which the leader maximises")
	}
	return func(p game.Play) *graph.Expr {
		value, err := file.Call("objective",
			script.Arg{Name: "actions", Value: p.Actions}, script.Arg{Name: "payments", Value: p.Rates}, script.Arg{Name: "payoffs", Value: p.Payoffs},
			script.Arg{Name: "unpaid", Value: p.Unpaid}, script.Arg{Name: "home", Value: p.Home})
		if err == nil {
			value, err = oneNumber(file, "objective", value)
		}
		return carry("leader.objective", value, err)
	}
}

// rateBytes covers a game.Payment to one agent.
const rateBytes = 96

// decodeRates expands the entries of a leader's "payments": into a variable for each agent and coordinate
// or, if the entry is shared, for each coordinate.
func decodeRates(n node, stage stageSpec) (payments []game.Payment) {
	entryOf := map[[2]int]string{} // the unshared entry that pays each agent on each coordinate
	for _, entry := range n.oneOrList() {
		entry.only("name", "agent", "coordinate", "shared", "start", "min", "max")
		if !entry.present() {
			entry.expect(false, "a mapping, such as {agent: 0}")
		}
		agents, coordinates := entry.get("agent").numbered(stage.agents), entry.get("coordinate").numbered(stage.Dim)
		payment := decodeRateBounds(entry)
		shared := entry.get("shared").or(false).choice("true", "false", "on", "off", "yes", "no")%2 == 0
		if !entry.reserve(rateBytes * float64(len(agents)) * float64(len(coordinates))) {
			return nil
		}
		groups := slices.Chunk(agents, 1)
		if shared {
			groups = slices.Chunk(agents, len(agents))
		}
		for payment.Agents = range groups {
			for _, payment.Coordinate = range coordinates {
				payments = append(payments, payment)
				if shared {
					continue
				}
				place := [2]int{payment.Agents[0], payment.Coordinate}
				if earlier, paid := entryOf[place]; paid {
					entry.fail("agent %d is paid twice on coordinate %d: %s names it too", place[0], place[1], earlier)
					return nil
				}
				entryOf[place] = entry.path
			}
		}
	}
	return payments
}

func decodeRateBounds(entry node) (p game.Payment) {
	p.Min = entry.get("min").or(math.Inf(-1)).numberWhere("a number, or -.inf", func(v float64) bool { return v < math.Inf(1) })
	p.Max = entry.get("max").or(math.Inf(1)).numberWhere("a number, or .inf", func(v float64) bool { return v > math.Inf(-1) })
	if p.Min > p.Max {
		entry.get("min").fail("the min, %g, is above the max, %g", p.Min, p.Max)
	}
	if p.Start = entry.get("start").or(min(max(0, p.Min), p.Max)).number(); p.Start < p.Min || p.Start > p.Max {
		entry.get("start").fail("the start, %g, is not between the min and the max, %g and %g", p.Start, p.Min, p.Max)
	}
	return p
}

// numbered returns some of the numbers below count: one, a list with none twice, or all, which is the default.
func (n node) numbered(count int) (numbers []int) {
	if n.or("all").is("all") {
		for i := range count {
			numbers = append(numbers, i)
		}
		return numbers
	}
	seen := map[int]bool{}
	for _, item := range n.oneOrList() {
		i := item.integer(0, count-1)
		if seen[i] {
			item.fail("%d is listed twice", i)
		}
		seen[i], numbers = true, append(numbers, i)
	}
	return numbers
}
