package cli

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/cell"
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

// keyFlag registers a row key.
func keyFlag(flags *pflag.FlagSet, target *[]byte, name, help string) {
	flags.Func(name, help, func(text string) (err error) {
		*target, err = parseKey(text)
		return err
	})
}

func parseKey(text string) ([]byte, error) {
	key, err := cell.Unescape(text)
	if err == nil && len(key) > cell.MaxRowLength {
		return nil, fmt.Errorf("a row key has at most %d bytes", cell.MaxRowLength)
	}
	return key, err
}

func hexKeyFlag(flags *pflag.FlagSet, target *[]byte, name, help string) {
	flags.Func(name, help, func(text string) (err error) {
		if *target, err = hex.DecodeString(text); err != nil || len(*target) > cell.MaxRowLength {
			return fmt.Errorf("write a row key of at most %d bytes in hex, such as 726f7731 for row1", cell.MaxRowLength)
		}
		return nil
	})
}

// timeFlag registers a time in epoch milliseconds, or an age before now.
func timeFlag(flags *pflag.FlagSet, target *int64, now time.Time, name, help string) {
	flags.Func(name, help, func(text string) (err error) {
		*target, err = moment.Parse(text, now)
		return err
	})
}

// listFlag registers a comma list that cannot be empty, and grows with each use.
func listFlag(flags *pflag.FlagSet, target *[]string, name, help string) {
	flags.Func(name, help, func(text string) error {
		if *target = append(*target, commaList(text)...); len(*target) == 0 {
			return errEmpty
		}
		return nil
	})
}

// javaSwitch registers a switch that takes only =true and =false. Java reads
// any other word as false, and pflag reads some as true.
func javaSwitch(flags *pflag.FlagSet, target *bool, name, help string) {
	flags.BoolFunc(name, help, func(text string) error {
		if *target = strings.EqualFold(text, "true"); !*target && !strings.EqualFold(text, "false") {
			return errors.New("write true or false")
		}
		return nil
	})
}

// oneOf returns the parser of a flag that takes one of some words.
func oneOf[T any](target *T, words map[string]T) func(string) error {
	return func(text string) error {
		value, found := words[strings.ToLower(text)]
		if *target = value; !found {
			return errors.New("write " + strings.Join(slices.Sorted(maps.Keys(words)), " or "))
		}
		return nil
	}
}

func byteSize(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
