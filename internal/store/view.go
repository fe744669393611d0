package store

import (
	"bytes"
	"math"
	"strconv"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/schema"
)

// View applies the read rules to cells that come from no store file, such as
// an export's. It is shown them in order; of equal keys, the first counts.
type View struct {
	table    *schema.Table
	query    Query
	families map[string]*rules
	rules    *rules
	// last is the previous cell's key.
	last cell.Key
}

// NewView returns a view by a query's Time, Versions, Raw and Now. A family that
// table does not describe keeps all versions for ever. Table may be nil.
func NewView(table *schema.Table, query Query) *View {
	return &View{table: table, query: query, families: map[string]*rules{}}
}

// Admit reports whether a scan would return c.
func (v *View) Admit(c cell.Cell) bool {
	key := c.Key()
	if v.last == nil || !bytes.Equal(key.Column(), v.last.Column()) {
		if v.last == nil || !bytes.Equal(key.Row(), v.last.Row()) || !bytes.Equal(key.Family(), v.last.Family()) {
			v.rules = v.rulesOf(key.Family())
			v.rules.startRow()
		}
		v.rules.startColumn(key)
	} else if key.Type() == cell.Put && bytes.Equal(key, v.last) {
		return false
	}
	v.last = append(v.last[:0], key...)
	return v.rules.admit(c, key)
}

func (v *View) rulesOf(name []byte) *rules {
	if known := v.families[string(name)]; known != nil {
		return known
	}
	r := newRules(familyOf(v.table, string(name)), v.query)
	v.families[string(name)] = &r
	return &r
}

func familyOf(table *schema.Table, name string) schema.Family {
	if table != nil {
		if family, found := table.Family(name); found {
			return family
		}
	}
	return schema.Family{Name: name, Attributes: schema.Settings{{Key: "VERSIONS", Value: strconv.Itoa(math.MaxInt32)}}}
}

// Expired reports whether a time to live hides c at now, whatever else its column
// holds. Under MIN_VERSIONS, only the cell's own does. Table may be nil.
func Expired(table *schema.Table, c cell.Cell, now int64) bool {
	if expiredByTag(c.Tags(), c.Timestamp(), now) {
		return true
	} else if table == nil {
		return false
	}
	family, found := table.Family(string(c.Family()))
	ttl := family.TTL()
	return found && ttl != schema.Forever && c.Timestamp() < now-ttl.Milliseconds() && family.MinVersions() == 0
}
