package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/internal/moment"
)

// numberFlag registers a decimal number of at least lowest. pflag's own would read 010 as eight.
func numberFlag[T int | int64](flags *pflag.FlagSet, target *T, name, shorthand string, lowest T, help string) {
	flags.FuncP(name, shorthand, help, func(text string) error {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return errors.New("write a whole number")
		}
		if T(n) < lowest {
			return fmt.Errorf("write a number from %d up", lowest)
		}
		*target = T(n)
		return nil
	})
}

// errEmpty refuses what is most likely an unset shell variable, where the
// flag's default would read or write something else.
var errEmpty = errors.New("give it a value, or leave the flag out")

// nameFlag registers a text that cannot be empty.
func nameFlag(flags *pflag.FlagSet, target *string, name, help string) {
	flags.Func(name, help, func(text string) error {
		if *target = text; text == "" {
			return errEmpty
		}
		return nil
	})
}

// sizeFlag registers a size in bytes, such as 64MB, 512MiB or 2G.
func sizeFlag(flags *pflag.FlagSet, target *int64, name, help string) {
	flags.Func(name, help, func(text string) (err error) {
		*target, err = parseSize(text)
		return err
	})
}

func parseSize(text string) (int64, error) {
	if strings.ContainsAny(text[max(len(text)-1, 0):], "kKmMgGtT") {
		text += "iB" // as for a JVM's heap
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, errors.New("write a size such as 64MB or 2GiB")
	}
	return int64(size), nil
}

// duration is a flag's value that, unlike pflag's own, takes days and cannot be negative.
type duration time.Duration

func (d *duration) String() string { return time.Duration(*d).String() }
func (d *duration) Type() string   { return "duration" }

func (d *duration) Set(text string) error {
	length, ok := moment.ParseAge(text)
	if *d = duration(length); !ok {
		return errors.New("write a duration such as 90m, 8h or 2d")
	}
	return nil
}

// commaList splits a list, trims its entries and drops the empty ones.
func commaList(text string) []string {
	var entries []string
	for entry := range strings.SplitSeq(text, ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}
