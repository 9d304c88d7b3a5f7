// Package supervise runs the command in a child process when "ulimit -v" or "ulimit -d" is set.
//
// Jobs are refused by estimates, and no estimate is complete. An allocation that an rlimit denies is
// fatal to a Go process, with a trace of every goroutine, so only another process can put it in words.
package supervise

import (
	"bufio"
	"io"
	"regexp"
	"strconv"
)

var (
	// outOfMemory matches the first line of the runtime's report that memory or a thread's stack was
	// denied. The collector does not check its own allocations, and dies of a bare SIGSEGV. The same
	// fault outside the runtime would be reported as a panic, which is passed on.
	outOfMemory = regexp.MustCompile(`^SIGSEGV: segmentation violation|^(fatal error|runtime|runtime/cgo): .*` +
		`(out of memory|cannot allocate|failed to allocate|pthread_create failed|failed to create new OS thread)`)
	deniedBlock = regexp.MustCompile(`cannot allocate (\d+)-byte block`)
)

// relay copies a process's standard error to w, up to any report that it ran out of memory. It
// returns whether there was one, and the bytes that were denied if the report gives them.
// It reads to the end even if w fails, so that the process is never held up.
func relay(w io.Writer, stderr io.Reader) (exhausted bool, denied float64) {
	lines := bufio.NewReader(stderr)
	for {
		line, err := lines.ReadSlice('\n') // a long line comes in pieces
		if exhausted = exhausted || outOfMemory.Match(line); !exhausted {
			_, _ = w.Write(line)
		} else if block := deniedBlock.FindSubmatch(line); block != nil {
			denied, _ = strconv.ParseFloat(string(block[1]), 64) // digits always parse
		}
		if err != nil && err != bufio.ErrBufferFull { //nolint:errorlint // ReadSlice returns it bare.
			return exhausted, denied
		}
	}
}

// Marker is in the environment of the child, and so of its own children.
const Marker = "GRADUS_SUPERVISED"
