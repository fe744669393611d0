// Package loss names what a job could lose or expose. Such a job stops unless
// the operator has accepted that kind of loss.
package loss

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is one value of the --allow flag.
type Kind string

// The kinds of loss.
const (
	Versions    Kind = "versions"    // the target keeps fewer versions
	TTL         Kind = "ttl"         // the target expires cells sooner
	Deleted     Kind = "deleted"     // the target drops deleted cells that the source keeps
	Ordering    Kind = "ordering"    // what a delete hides depends on the order of the writes
	Merge       Kind = "merge"       // two families become one
	Labels      Kind = "labels"      // cells may lose the protection of their labels or ACLs
	Hidden      Kind = "hidden"      // the servers may not show this user every cell
	Encryption  Kind = "encryption"  // encrypted data is stored in the clear
	Replication Kind = "replication" // replication peers miss the data
	Gap         Kind = "gap"         // the input lacks a part, or a span of time
	BulkLoads   Kind = "bulkloads"   // a replay lacks the files of a recorded bulk load
	Hashes      Kind = "hashes"      // the hashes were not taken from the source table
)

// Kinds returns every kind.
func Kinds() []Kind {
	return []Kind{Versions, TTL, Deleted, Ordering, Merge, Labels, Hidden, Encryption, Replication, Gap, BulkLoads, Hashes}
}

// Allowed is the losses that the operator accepts.
type Allowed []Kind

// Parse reads a comma list of kinds.
func Parse(list string) (Allowed, error) {
	var allowed Allowed
	for name := range strings.SplitSeq(list, ",") {
		kind := Kind(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(Kinds(), kind) {
			return nil, fmt.Errorf("%q is not one of %v", name, Kinds())
		}
		allowed = append(allowed, kind)
	}
	return allowed, nil
}

// Has reports whether the kind is accepted.
func (a Allowed) Has(kind Kind) bool { return slices.Contains(a, kind) }

// Check returns nil if the kind is accepted, and otherwise an error that
// describes the loss and names the way to accept it.
func (a Allowed) Check(kind Kind, description string) error {
	if a.Has(kind) {
		return nil
	}
	return fmt.Errorf("%s; to accept that, pass --allow %s", description, kind)
}
