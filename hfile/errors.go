package hfile

import (
	"errors"
	"fmt"
)

// ErrNotHFile is returned for a file that neither starts nor ends as an HFile
// does. An HFile that was cut short gives a [DamageError].
var ErrNotHFile = errors.New("not an HFile")

// DamageError reports bytes that break the format.
type DamageError struct {
	// Offset is where the damaged block or trailer starts.
	Offset  int64
	Problem string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("damaged at offset %d: %s", e.Offset, e.Problem)
}

func damage(offset int64, format string, args ...any) error {
	return &DamageError{Offset: offset, Problem: fmt.Sprintf(format, args...)}
}

// unsupportedError names a feature that this package does not implement.
type unsupportedError string

func (e unsupportedError) Error() string { return string(e) + " is not supported" }
func (e unsupportedError) Unwrap() error { return errors.ErrUnsupported }

func unsupported(format string, args ...any) error {
	return unsupportedError(fmt.Sprintf(format, args...))
}
