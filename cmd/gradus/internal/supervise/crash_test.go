package supervise

import (
	"strings"
	"testing"
)

func TestRelayHidesOnlyATraceOfExhaustedMemory(t *testing.T) {
	const trace = "\n\ngoroutine 1 [running]:\nmain.main()\n"
	ordinary := "gradus: the script says: out of memory\n" + strings.Repeat("long ", 5000) + "\n"
	for _, c := range []struct {
		report    string
		exhausted bool
		denied    float64
	}{
		{"runtime: out of memory: cannot allocate 83886080-byte block (500 in use)\nfatal error: out of memory", true, 83886080},
		{"fatal error: runtime: out of memory", true, 0},
		{"runtime/cgo: pthread_create failed: Resource temporarily unavailable\nSIGABRT: abort", true, 0},
		{"SIGSEGV: segmentation violation\nPC=0x43967d", true, 0},
		{"panic: a fault that must be seen\n[signal SIGSEGV: segmentation violation]", false, 0},
	} {
		var shown strings.Builder
		want := ordinary
		if !c.exhausted {
			want += c.report + trace
		}
		exhausted, denied := relay(&shown, strings.NewReader(ordinary+c.report+trace))
		if exhausted != c.exhausted || denied != c.denied || shown.String() != want {
			t.Errorf("%q: got %v and %v, with %d bytes shown of %d", c.report, exhausted, denied, shown.Len(), len(want))
		}
	}
}
