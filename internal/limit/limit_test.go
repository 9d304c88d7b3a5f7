package limit

import (
	"math"
	"testing"
)

func TestBudgetFollowsTheAddressSpace(t *testing.T) {
	for addresses, want := range map[float64]float64{math.Inf(1): 1 << 30, 8 << 30: 1 << 30, 3 << 30: 1 << 29, 1 << 30: 64 << 20} {
		if got := within(addresses); got != want {
			t.Errorf("with %g bytes of addresses, the budget is %g, want %g", addresses, got, want)
		}
	}
}
