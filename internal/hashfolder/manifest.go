// Package hashfolder reads and writes the folder of HBase's HashTable.
//
//	manifest             Java properties: what was hashed. It is written last.
//	partitions           SequenceFile: the first row of each hash file but the first
//	hashes/part-r-NNNNN  MapFile: data maps a batch's first row to its digest,
//	                     and index maps some of those rows to offsets in data
//
// A batch reaches to the next one's first row. Our manifests have further keys,
// which start with "hbmr." and which Java passes over.
package hashfolder

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/magiconair/properties"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/schema"
)

// The names in a hash folder.
const (
	ManifestName   = "manifest"
	PartitionsName = "partitions"
	HashesName     = "hashes"
)

// DataName returns the name of a hash file's digests.
func DataName(file int) string { return fmt.Sprintf("%s/part-r-%05d/data", HashesName, file) }

// IndexName returns the name of a hash file's index.
func IndexName(file int) string { return strings.TrimSuffix(DataName(file), "data") + "index" }

// version is that of the keys that we add.
const version = 1

// Scan says which cells are hashed.
type Scan struct {
	Rows     cell.Range
	Families []string // none is all
	Time     cell.TimeRange
	// Versions is the most versions of a column, from 1 up.
	Versions int
	Raw      bool
}

// Columns returns the families as a reader takes them.
func (s *Scan) Columns() (columns []schema.Column) {
	for _, family := range s.Families {
		columns = append(columns, schema.Column{Family: family})
	}
	return columns
}

// Manifest says what a folder's hashes cover.
type Manifest struct {
	Table schema.TableName
	Scan
	BatchSize int64
	Files     int
	// ScanBatch is the most cells per result in Java's SyncTable; 0 is no limit.
	ScanBatch int
	// Ours is nil if Java wrote the folder.
	Ours *Additions
}

// Additions are what Java's manifest leaves unsaid.
type Additions struct {
	ClusterID        string // "" is unknown
	IgnoreTimestamps bool
	// DataSizes are the lengths of the hash files' data, which have no footer.
	DataSizes []int64
}

// Encode writes the manifest's text.
func (m *Manifest) Encode(dst io.Writer) error {
	p := properties.NewProperties()
	p.DisableExpansion, p.WriteSeparator = true, "="
	set := func(key, value, unset string) {
		if value != unset {
			p.MustSet(key, value) // only expansion can fail
		}
	}
	if m.Ours != nil { // first, so that a manifest which is cut does not pass for Java's
		set("hbmr.version", strconv.Itoa(version), "")
	}
	set("table", m.Table.String(), "")
	set("columnFamilies", strings.Join(m.Families, ","), "")
	set("targetBatchSize", strconv.FormatInt(m.BatchSize, 10), "")
	set("numHashFiles", strconv.Itoa(m.Files), "")
	set("startRowHex", hex.EncodeToString(m.Rows.Start), "")
	set("stopRowHex", hex.EncodeToString(m.Rows.Stop), "")
	set("scanBatch", strconv.Itoa(m.ScanBatch), "0")
	set("versions", strconv.Itoa(m.Versions), "1")
	set("startTimestamp", strconv.FormatInt(m.Time.Start, 10), "0")
	set("endTimestamp", strconv.FormatInt(m.Time.End, 10), "0")
	set("rawScan", strconv.FormatBool(m.Raw), "")
	if m.Ours != nil {
		var sizes []string
		for _, size := range m.Ours.DataSizes {
			sizes = append(sizes, strconv.FormatInt(size, 10))
		}
		set("hbmr.clusterId", m.Ours.ClusterID, "")
		set("hbmr.ignoreTimestamps", strconv.FormatBool(m.Ours.IgnoreTimestamps), "")
		set("hbmr.dataSizes", strings.Join(sizes, ","), "")
	}
	_, err := p.Write(dst, properties.UTF8)
	return err
}

func decodeManifest(text []byte) (m Manifest, err error) {
	if !bytes.HasSuffix(text, []byte("\n")) {
		return m, fmt.Errorf("it is cut short, after %d bytes", len(text))
	}
	p, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(text)
	if err != nil {
		return m, err
	}
	f := &fields{Properties: p}
	m = Manifest{
		Rows:      cell.Range{Start: f.row("startRowHex"), Stop: f.row("stopRowHex")},
		Time:      cell.TimeRange{Start: f.number("startTimestamp", "0", 0, math.MaxInt64), End: f.number("endTimestamp", "0", 0, math.MaxInt64)},
		Versions:  int(f.number("versions", "1", 1, math.MaxInt32)),
		Raw:       f.boolean("rawScan", "false"),
		Families:  strings.FieldsFunc(p.GetString("columnFamilies", ""), func(r rune) bool { return r == ',' }),
		BatchSize: f.number("targetBatchSize", "", math.MinInt64, math.MaxInt64),
		Files:     int(f.number("numHashFiles", "", 1, math.MaxInt32)),
		ScanBatch: int(f.number("scanBatch", "0", 0, math.MaxInt32)),
	}
	m.Table, err = schema.ParseTableName(p.GetString("table", ""))
	f.check("table", err == nil)
	if len(m.Rows.Start) > 0 && bytes.Equal(m.Rows.Start, m.Rows.Stop) { // to Java, that one row
		m.Rows = cell.RowRange(m.Rows.Start)
	}
	f.check("stopRowHex", !m.Rows.Empty())
	f.check("endTimestamp", m.Time.Start <= m.Time.Limit())
	if found, ours := p.Get("hbmr.version"); ours {
		if found != strconv.Itoa(version) {
			return m, fmt.Errorf("it has version %.20q, and this hbmr reads version %d", found, version)
		}
		m.Ours = &Additions{ClusterID: p.GetString("hbmr.clusterId", ""), IgnoreTimestamps: f.boolean("hbmr.ignoreTimestamps", "")}
		for text := range strings.SplitSeq(p.GetString("hbmr.dataSizes", ""), ",") {
			size, err := strconv.ParseInt(text, 10, 64)
			f.check("hbmr.dataSizes", err == nil)
			m.Ours.DataSizes = append(m.Ours.DataSizes, size)
		}
		f.check("hbmr.dataSizes", len(m.Ours.DataSizes) == m.Files)
	}
	return m, f.err
}

// fields reads typed properties and keeps the first error. An empty fallback
// makes a key required.
type fields struct {
	*properties.Properties
	err error
}

func (f *fields) check(key string, valid bool) {
	if valid {
		return
	}
	if value, found := f.Get(key); found {
		f.err = cmp.Or(f.err, fmt.Errorf("its %s cannot be %.100q", key, value))
	} else {
		f.err = cmp.Or(f.err, fmt.Errorf("it lacks %s", key))
	}
}

func (f *fields) number(key, fallback string, lowest, highest int64) int64 {
	n, err := strconv.ParseInt(f.GetString(key, fallback), 10, 64)
	f.check(key, err == nil && n >= lowest && n <= highest)
	return n
}

func (f *fields) boolean(key, fallback string) bool {
	text := f.GetString(key, fallback)
	f.check(key, text == "true" || text == "false")
	return text == "true"
}

func (f *fields) row(key string) []byte {
	row, err := hex.AppendDecode(nil, []byte(f.GetString(key, "")))
	f.check(key, err == nil && len(row) <= cell.MaxRowLength)
	return row
}
