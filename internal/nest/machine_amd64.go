//go:build unix && !purego

package nest

import (
	"math"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gradus-go/gradus/internal/kernel"
)

// machineCode is one routine within an executable mapping.
type machineCode struct {
	*mapping
	entry int
}

// A mapping is unmapped once no routine refers to it.
type mapping struct {
	code       []byte
	resume     int // where a routine is entered again after a fallback
	frameWords int
	lanes      int
}

// enter jumps to code with the frame in DI and the slots in SI. The code returns to enter's caller.
// The Go runtime cannot preempt it, so callers keep each run short.
//
//go:noescape
func enter(code *byte, frame *float64, slots unsafe.Pointer)

// assemble returns nil if the processor has no vectors, a stride is too long to encode, or the system
// forbids executable memory.
func assemble(lists [][]*Nest, lanes int) []machineCode {
	if lanes == 1 || len(lists) == 0 {
		return nil
	}
	c := newCompiler(lanes)
	entries, ok := c.compile(lists)
	if !ok {
		return nil
	}
	code, err := unix.Mmap(-1, 0, len(c.Code), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil
	}
	m := &mapping{code: code, resume: c.resume, frameWords: c.frameBytes / wordBytes, lanes: lanes}
	runtime.AddCleanup(m, func(code []byte) { _ = unix.Munmap(code) }, code)
	copy(code, c.Code)
	if unix.Mprotect(code, unix.PROT_READ|unix.PROT_EXEC) != nil {
		return nil
	}
	routines := make([]machineCode, len(lists))
	for i, entry := range entries {
		routines[i] = machineCode{m, entry}
	}
	return routines
}

func setWord(frame []float64, at, value int) {
	frame[at/wordBytes] = math.Float64frombits(uint64(value))
}

func (m machineCode) run(w *Workspace, slots [][]float64, first, end int) {
	frame := w.reserve(m.frameWords)
	setWord(frame, tileStartAt, first)
	setWord(frame, tileEndAt, end)
	setWord(frame, repeatsAt, 0)
	m.call(frame, unsafe.Pointer(unsafe.SliceData(slots)))
}

// maxRepeats is how many runs one call makes, after which the runtime may preempt the goroutine.
const maxRepeats = 128

// repeat relies on the slots to keep alive the arrays within which the headers' addresses move.
func (m machineCode) repeat(w *Workspace, slots [][]float64, times int, strides []Stride, swap Swap) {
	frame, headers := w.reserve(m.frameWords), w.headers[:0]
	for _, slot := range slots {
		headers = append(headers, header{address: int(uintptr(unsafe.Pointer(unsafe.SliceData(slot))))})
	}
	w.headers = headers
	for _, s := range strides {
		headers[s.Slot].stride, headers[s.Slot].pivot = s.Elements*wordBytes, 2*s.Elements*wordBytes
	}
	for k := range swap.Count {
		first, second := &headers[swap.First+k], &headers[swap.Second+k]
		first.stride, second.stride = second.address-first.address, first.address-second.address
	}
	for ; times > 0; times -= maxRepeats {
		setWord(frame, repeatsAt, min(times, maxRepeats))
		m.call(frame, unsafe.Pointer(&headers[0]))
	}
	runtime.KeepAlive(slots)
}

// call enters the routine. When a lane is outside the range of a formula, the routine saves its
// registers and returns early; kernel.Map then computes that vector, and the routine goes on.
func (m machineCode) call(frame []float64, slots unsafe.Pointer) {
	for entry := m.entry; ; entry = m.resume {
		setWord(frame, fallbackCodeAt, 0)
		enter(&m.code[entry], &frame[0], slots)
		code := kernel.Code(math.Float64bits(frame[fallbackCodeAt/wordBytes]))
		if code == kernel.Copy { // which needs no fallback
			runtime.KeepAlive(m.mapping)
			return
		}
		vector := func(at int) []float64 { return frame[at/wordBytes:][:m.lanes] }
		kernel.Map(code, vector(fallbackResultAt), vector(fallbackFirstAt), vector(fallbackSecondAt), nil)
	}
}
