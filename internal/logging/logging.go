// Package logging sets up the log: text or JSON, rate-limited, and safe to show
// on a terminal whatever a registry or a client sent.
package logging

import (
	"fmt"
	"io"
	"log/slog"
	"strings"

	"waypost/internal/printable"
)

// New returns a logger. The format is text or json; the level is debug, info, warn or error.
func New(out io.Writer, format, level string) (*slog.Logger, error) {
	var least slog.Level
	if err := least.UnmarshalText([]byte(level)); err != nil {
		return nil, fmt.Errorf("log level %q is not debug, info, warn or error", level)
	}
	options := &slog.HandlerOptions{Level: least}
	switch strings.ToLower(format) {
	case "text":
		return slog.New(limit(slog.NewTextHandler(printable.JSON(out), options))), nil
	case "json":
		return slog.New(limit(slog.NewJSONHandler(printable.JSON(out), options))), nil
	default:
		return nil, fmt.Errorf("log format %q is not text or json", format)
	}
}
