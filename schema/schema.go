// Package schema describes tables as plain data, so that a description can
// travel from a cluster or a manifest to any sink.
package schema

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Table is a table's descriptor.
type Table struct {
	Name          TableName
	Attributes    Settings
	Configuration Settings
	Families      []Family
}

// Family is a column family's descriptor.
type Family struct {
	Name          string
	Attributes    Settings
	Configuration Settings
}

// Setting is one attribute or configuration entry. Both parts may hold any
// bytes. They stay text because a copy must keep those that we do not know.
type Setting struct {
	Key, Value string
}

// Settings is a descriptor's attributes or configuration.
type Settings []Setting

// Get returns key's value, or fallback if it has none.
func (s Settings) Get(key, fallback string) string {
	if i := slices.IndexFunc(s, func(e Setting) bool { return e.Key == key }); i >= 0 {
		return s[i].Value
	}
	return fallback
}

// With returns a copy in which key has the value.
func (s Settings) With(key, value string) Settings {
	others := slices.DeleteFunc(slices.Clone(s), func(e Setting) bool { return e.Key == key })
	return append(others, Setting{Key: key, Value: value})
}

// Int returns key's value, or fallback if it is not a number.
func (s Settings) Int(key string, fallback int64) int64 {
	if n, err := strconv.ParseInt(s.Get(key, ""), 10, 64); err == nil {
		return n
	}
	return fallback
}

// Family returns the family of that name.
func (t *Table) Family(name string) (Family, bool) {
	if i := slices.IndexFunc(t.Families, func(f Family) bool { return f.Name == name }); i >= 0 {
		return t.Families[i], true
	}
	return Family{}, false
}

// FamilyNames returns the names of the table's families.
func (t *Table) FamilyNames() []string {
	names := make([]string, len(t.Families))
	for i, f := range t.Families {
		names[i] = f.Name
	}
	return names
}

// Forever is the TTL of a family whose cells never expire.
const Forever = math.MaxInt32 * time.Second

// Versions returns how many versions of a column the family keeps.
func (f Family) Versions() int { return int(f.Attributes.Int("VERSIONS", 1)) }

// MinVersions returns how many versions of a column outlive the TTL.
func (f Family) MinVersions() int { return int(f.Attributes.Int("MIN_VERSIONS", 0)) }

// TTL returns the age at which cells expire, or Forever.
func (f Family) TTL() time.Duration {
	seconds := f.Attributes.Int("TTL", math.MaxInt32)
	if seconds == -1 {
		return Forever
	}
	return time.Duration(seconds) * time.Second
}

// KeepsDeletedCells reports whether deleted cells outlive a compaction.
func (f Family) KeepsDeletedCells() bool {
	return !strings.EqualFold(f.Attributes.Get("KEEP_DELETED_CELLS", "FALSE"), "FALSE")
}

// NewVersionBehavior reports whether the order of writes decides what a delete hides.
func (f Family) NewVersionBehavior() bool {
	return strings.EqualFold(f.Attributes.Get("NEW_VERSION_BEHAVIOR", ""), "true")
}

// Replicated reports whether the family's edits go to replication peers.
func (f Family) Replicated() bool { return f.Attributes.Int("REPLICATION_SCOPE", 0) != 0 }

// Encrypted reports whether the family's files are encrypted.
func (f Family) Encrypted() bool { return f.Attributes.Get("ENCRYPTION", "") != "" }

// HasMOB reports whether the family keeps its large values in files of their own.
func (f Family) HasMOB() bool { return strings.EqualFold(f.Attributes.Get("IS_MOB", ""), "true") }
