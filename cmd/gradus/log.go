package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
)

// warnings prints what the library logs. It prints each message once, since a sweep reads its
// files again for every run.
type warnings struct {
	w       io.Writer
	printed sync.Map
}

func (h *warnings) Handle(_ context.Context, r slog.Record) (err error) {
	if _, repeated := h.printed.LoadOrStore(r.Message, true); !repeated {
		_, err = fmt.Fprintln(h.w, "gradus: warning:", r.Message)
	}
	return err
}

func (h *warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (h *warnings) WithAttrs([]slog.Attr) slog.Handler               { return h }
func (h *warnings) WithGroup(string) slog.Handler                    { return h }
