package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

// The clock of these tests is that of synctest, so their minutes pass at once.

func TestALogGetsLinesOfProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		c := newConsole(&log)
		c.command = "check"
		o := &options{stdout: io.Discard, stderr: c}
		err := o.show(t.Context(), func(context.Context) (*result, error) {
			time.Sleep(15 * time.Second)
			m := o.progress(8, "solving")
			m.Describe("step 7")
			err := m.Set(3)
			time.Sleep(10 * time.Second)
			return nil, errors.Join(err, m.Close())
		})
		want := "gradus: after 10s: check is still at work\ngradus: after 20s: step 7; 3 of 8 done\n"
		if err != nil || log.String() != want {
			t.Errorf("got %q and %v, want %q", &log, err, want)
		}
	})
}

func TestAnInterruptionWaitsOnlyForWorkWithProgress(t *testing.T) {
	for advanced, want := range map[bool]string{true: "best so far\n", false: ""} {
		synctest.Test(t, func(t *testing.T) {
			var stdout bytes.Buffer
			o := &options{stdout: &stdout, stderr: newConsole(io.Discard)}
			ctx, cancel := context.WithCancel(t.Context())
			err := o.show(ctx, func(ctx context.Context) (*result, error) {
				if advanced {
					_ = o.progress(2, "solving").Set(1)
				}
				cancel()
				time.Sleep(time.Minute)
				return &result{text: func(w io.Writer) { fmt.Fprintln(w, "best so far") }}, ctx.Err()
			})
			if exitStatus(err) != exitInterrupted || stdout.String() != want {
				t.Errorf("got %q and %v, want %q", &stdout, err, want)
			}
			time.Sleep(time.Minute) // for abandoned work to end
		})
	}
}
