package incentive

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/problems/mdp"
)

// A follower that picks its next state afresh at each step, with probability p or q, has a coefficient
// of √(pq) + √((1−p)(1−q)) for each step.
func TestAngleOfIndependentSteps(t *testing.T) {
	f := mdp.Follower{Prior: 1, Discount: 0.9, Initial: []float64{1, 0}, Rewards: mat.NewDense(2, 2, nil), Emissions: mat.NewDense(2, 1, []float64{1, 1})}
	for pair := range 4 {
		f.Transitions = append(f.Transitions, mdp.Transition{State: pair / 2, Action: pair % 2, Next: pair % 2, Probability: 1})
	}
	for _, horizon := range []int{0, 6} {
		m, err := newModel(&Problem{
			Followers: []mdp.Follower{f}, Temperature: 1, Observations: 4, Horizon: horizon,
			Payments: []Payment{{State: 0, Action: 1, Max: 9}, {State: 1, Action: 1, Max: 9}},
		})
		if err != nil {
			t.Fatal(err)
		}
		planner := m.newPlanner()
		even, errEven := planner.Plan(0, []float64{0, 0}, nil)
		keen, errKeen := planner.Plan(0, []float64{math.Log(4), math.Log(4)}, even)
		want := math.Acos(math.Pow(math.Sqrt(0.5*0.8)+math.Sqrt(0.5*0.2), 3))
		if got := planner.Angle(0, even, keen); errEven != nil || errKeen != nil || math.Abs(got-want) > 1e-9 {
			t.Errorf("horizon %d: the angle is %v, want %v (%v, %v)", horizon, got, want, errEven, errKeen)
		}
	}
}
