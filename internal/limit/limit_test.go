package limit

import (
	"errors"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const mib = 1 << 20

// withBudget gives the test an empty account with a budget of 100 MiB.
func withBudget(t *testing.T) {
	old := debug.SetMemoryLimit(100 * mib)
	t.Cleanup(func() { debug.SetMemoryLimit(old) })
	account.grants = nil
}

func TestDefaultFollowsTheLowestLimit(t *testing.T) {
	unreadable := func() (uint64, error) { return 0, errors.New("no cgroup") }
	if got := lowest(memlimit.Limit(24<<30), unreadable, memlimit.Limit(2<<30)); got != 2<<30 {
		t.Errorf("the limit is %g, want 2 GiB", got)
	}
}

func TestLiveMemoryCountsAndGarbageDoesNot(t *testing.T) {
	withBudget(t)
	held := make([]byte, 60*mib)
	if err := CheckMemory("more", 60*mib); err == nil || !strings.Contains(err.Error(), "more needs about 60 MiB beside the 6") {
		t.Errorf("beside a live array: %v", err)
	}
	runtime.KeepAlive(held)
	if err := CheckMemory("more", 60*mib); err != nil {
		t.Errorf("beside a dead array: %v", err)
	}
	if Memory() != 100*mib {
		t.Errorf("the budget moved to %g", Memory())
	}
}

func TestAGrantCountsOnce(t *testing.T) {
	withBudget(t)
	for range 3 {
		if err := CheckMemory("the same", 40*mib); err != nil {
			t.Fatalf("asking again: %v", err)
		}
	}
	held := make([]byte, 40*mib)
	if err := CheckMemory("the second", 40*mib); err != nil {
		t.Errorf("after the first was allocated: %v", err)
	}
	if CheckMemory("the third", 40*mib) == nil {
		t.Error("the second was forgotten before it was allocated")
	}
	runtime.KeepAlive(held)
}

func TestSmallNeedsAddUp(t *testing.T) {
	withBudget(t)
	const size = 64 << 10
	var held [][]byte
	for len(held)*size < 200*mib && CheckMemory("a little", size) == nil {
		held = append(held, make([]byte, size))
	}
	if total := len(held) * size; total < 90*mib || total > 102*mib {
		t.Errorf("%d MiB were granted of 100", total/mib)
	}
}

func TestRefusalGivesTheNeedAndTheSyntax(t *testing.T) {
	withBudget(t)
	want := regexp.MustCompile(`^it needs about 3 GiB, past the memory limit of 100 MiB .*GOMEMLIMIT=4GiB`)
	if err := CheckMemory("it", 3<<30); err == nil || !want.MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
}

func TestTasksThatFitOnlyAloneAllRun(t *testing.T) {
	for _, need := range []int{mib, 60 * mib} {
		withBudget(t)
		var finished []int
		RunAll(t.Context(), 5, 3, func(i int) (int, error) {
			if err := CheckMemory("a task", float64(need)); err != nil {
				return 0, err
			}
			return i + len(make([]byte, need)), nil
		}, func(i, result int, err error) {
			if finished = append(finished, i); err != nil || result != i+need {
				t.Errorf("task %d of %d bytes gave %d, %v", i, need, result, err)
			}
		})
		if slices.Sort(finished); !slices.Equal(finished, []int{0, 1, 2, 3, 4}) {
			t.Errorf("the tasks that finished are %v", finished)
		}
	}
}
