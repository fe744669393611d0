package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/schollz/progressbar/v3"
)

// console is stderr, shared by messages and the progress bar.
type console struct {
	mu  sync.Mutex
	out io.Writer
	bar *progressbar.ProgressBar // nil unless one is drawn
}

// print writes whole lines. The bar comes back with its next update.
func (c *console) print(lines string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear()
	}
	_, _ = io.WriteString(c.out, hideStaging(lines)) // there is nowhere to report a broken stderr
}

// lineHandler prints log records as plain lines.
type lineHandler struct {
	console    *console
	level      slog.Level
	attributes []slog.Attr
}

func (h *lineHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

func (h *lineHandler) Handle(_ context.Context, record slog.Record) error {
	var line strings.Builder
	line.WriteString("hbmr: ")
	if record.Level >= slog.LevelWarn {
		line.WriteString("warning: ")
	}
	line.WriteString(record.Message)
	record = record.Clone()
	record.AddAttrs(h.attributes...)
	record.Attrs(func(attribute slog.Attr) bool {
		fmt.Fprintf(&line, " %s=%q", attribute.Key, attribute.Value)
		return true
	})
	h.console.print(line.String() + "\n")
	return nil
}

func (h *lineHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	return &lineHandler{console: h.console, level: h.level, attributes: slices.Concat(h.attributes, attributes)}
}

func (h *lineHandler) WithGroup(string) slog.Handler { return h }
