// Package conf reads Hadoop-style configuration: site files with ${variables}
// and XInclude, and single keys set over them.
package conf

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Config is a set of properties. The zero Config is empty and ready to use.
// Reading is safe from several goroutines; changing is not.
type Config struct {
	values map[string]string
	final  map[string]bool // keys that later files may not change
	files  []string
}

// Files returns the files that were read, in order.
func (c *Config) Files() []string { return c.files }

// Set gives key a value, over whatever a file said.
func (c *Config) Set(key, value string) {
	if c.values == nil {
		c.values = map[string]string{}
	}
	c.values[strings.TrimSpace(key)] = value
}

// Clone returns a copy that can be changed by itself.
func (c *Config) Clone() *Config {
	return &Config{values: maps.Clone(c.values), final: maps.Clone(c.final), files: slices.Clone(c.files)}
}

// Keys returns the keys that are set, sorted.
func (c *Config) Keys() []string { return slices.Sorted(maps.Keys(c.values)) }

// Get returns key's value, trimmed and with its variables expanded, or
// fallback if that is empty.
func (c *Config) Get(key, fallback string) string {
	if value := strings.TrimSpace(c.Untrimmed(key)); value != "" {
		return value
	}
	return fallback
}

// Untrimmed is Get for a value whose white space counts, with no fallback.
func (c *Config) Untrimmed(key string) string { return c.expand(c.values[key]) }

// Int returns key's value as a number, or fallback if it is not set.
func (c *Config) Int(key string, fallback int64) (int64, error) {
	text := c.Get(key, "")
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, which is not a whole number", key, text)
	}
	return n, nil
}

// Bool returns key's value if it is true or false, in any case, else fallback,
// as Hadoop does.
func (c *Config) Bool(key string, fallback bool) bool {
	switch strings.ToLower(c.Get(key, "")) {
	case "true":
		return true
	case "false":
		return false
	}
	return fallback
}

// A value that refers to itself would otherwise grow without end.
const (
	maxExpansionRounds = 20
	maxExpandedSize    = 1 << 20
)

var variable = regexp.MustCompile(`\$\{[^${} ]+\}`)

// expand replaces ${key} and ${env.NAME}, innermost first. As in Hadoop, a
// variable without a value stays as it is written.
func (c *Config) expand(value string) string {
	for range maxExpansionRounds {
		size := len(value)
		expanded := variable.ReplaceAllStringFunc(value, func(reference string) string {
			replacement, found := c.lookUp(reference[2 : len(reference)-1])
			if size += len(replacement); !found || size > maxExpandedSize {
				return reference
			}
			return replacement
		})
		if expanded == value {
			break
		}
		value = expanded
	}
	return value
}

func (c *Config) lookUp(name string) (string, bool) {
	if name, isEnv := strings.CutPrefix(name, "env."); isEnv {
		// As in a shell, NAME:-x covers an empty variable and NAME-x only an unset one.
		name, fallback, hasFallback := strings.Cut(name, "-")
		name, coversEmpty := strings.CutSuffix(name, ":")
		value, isSet := os.LookupEnv(name)
		if hasFallback && (!isSet || coversEmpty && value == "") {
			return fallback, true
		}
		return value, isSet
	}
	if value, found := c.values[name]; found {
		return value, true
	}
	if name == "user.name" { // the one JVM property that site files commonly use
		return loginName(), true
	}
	return "", false
}
