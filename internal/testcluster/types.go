package testcluster

import "fmt"

// Table is the schema of a table to create.
type Table struct {
	Name       string // "table" or "namespace:table"; a missing namespace is created
	Families   []Family
	Attributes map[string]string // such as MAX_FILESIZE, or an hbase-site.xml key
	Splits     [][]byte
}

// Family is a column family. Settings are named as in the HBase shell, such as
// VERSIONS, TTL, COMPRESSION or DATA_BLOCK_ENCODING, or are hbase-site.xml keys.
type Family struct {
	Name     string
	Settings map[string]string
}

// Description is a table's schema and split points as text. It leaves out the
// table's name, so == compares two tables.
type Description struct {
	Schema string // the table's attributes, then each family with all its settings
	Splits string // one escaped key a line
}

// CellType is the type byte of a KeyValue.
type CellType byte

// The types of cell. Write takes the zero CellType as Put.
const (
	Put                 CellType = 4
	Delete              CellType = 8 // one version of a column
	DeleteFamilyVersion CellType = 10
	DeleteColumn        CellType = 12
	DeleteFamily        CellType = 14
)

// Cell is a put or a delete marker. Empty fields are read back as nil.
type Cell struct {
	Row       []byte
	Family    string
	Qualifier []byte
	Timestamp int64 // literal, even if 0; math.MaxInt64 asks for the server's time
	Type      CellType
	Value     []byte
	TTL       int64  // of a put, in milliseconds; 0 is none
	Tags      []byte // as serialized, the TTL's included; Write ignores it
}

func (c Cell) String() string {
	return fmt.Sprintf("%q/%s:%q/%d/type=%d/tags=%x=%q", c.Row, c.Family, c.Qualifier, c.Timestamp, c.Type, c.Tags, c.Value)
}

// Column names a column or, with a nil Qualifier, a whole family.
type Column struct {
	Family    string
	Qualifier []byte
}

// Scan chooses cells. The zero Scan is every visible version of every column.
type Scan struct {
	Start, Stop      []byte // [Start, Stop); empty is unbounded
	Columns          []Column
	MinTime, MaxTime int64  // [MinTime, MaxTime); a MaxTime of 0 is unbounded
	Versions         int    // 0 is all
	Raw              bool   // also markers and the cells that they hide
	Filter           string // in HBase's filter language
	IgnoreTimestamps bool   // leave timestamps out of a Digest's Hash
	IgnoreTags       bool   // likewise tags, which the Java tools drop by default
}

// Digest sums up the cells of a scan; == compares two. It does not depend on
// where regions begin.
type Digest struct {
	Rows, Cells int64
	Bytes       int64  // of each cell's row, family, qualifier and value
	Hash        uint64 // of every field of every cell, tags included, in order
}

// Region is a region that serves [Start, Stop).
type Region struct {
	EncodedName string
	Start, Stop []byte
	Server      string // "localhost:PORT", as in Cluster.RegionServers
}

// Rows describes plain rows: keys RowKey(0) to RowKey(Count-1), columns c0,
// c1 and so on, values of random letters and the timestamp FillTimestamp.
// Equal Rows give equal cells.
type Rows struct {
	Family    string
	Count     int
	Columns   int
	ValueSize int
	Seed      int64
}

// FillTimestamp is the timestamp of the cells that Fill and HugeRow write.
const FillTimestamp = 1_700_000_000_000

// RowKey is the key of the i-th row that Fill writes. Keys sort as i does.
func RowKey(i int) []byte { return fmt.Appendf(nil, "row%010d", i) }
