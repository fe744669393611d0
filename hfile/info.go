package hfile

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
)

// Info describes a file.
type Info struct {
	// These come from the trailer, which is never compressed or encrypted.
	Size                       int64
	MajorVersion, MinorVersion int
	Cells                      int64
	Compression                Compression
	Encrypted                  bool
	// Comparator is the Java class that orders the cells.
	Comparator string
	// RawSize is HBase's measure of the file's size without compression.
	RawSize     int64
	IndexLevels int

	// FirstKey and LastKey are nil in a file without cells.
	FirstKey, LastKey cell.Key
	Encoding          Encoding
	Bloom             BloomType
	BloomPrefixLength int
	// MinTimestamp and MaxTimestamp enclose all cells, delete markers too. They
	// span all of int64 if the file does not say.
	MinTimestamp, MaxTimestamp int64
	// FamilyMarkers counts the cells that delete from a whole family. It is -1
	// if the file does not say.
	FamilyMarkers int64
	// MaxSequenceID is that of the flush or compaction that wrote the file, or -1.
	MaxSequenceID int64
	// HasTags and HasSequenceIDs say whether cells have a place for them.
	HasTags, HasSequenceIDs bool
	CompressedTags          bool
	// Created is zero if the file does not say, and BulkLoadTime unless the file
	// was written for a bulk load.
	Created, BulkLoadTime time.Time
	// Replaces names the store files from which a compaction made this one.
	Replaces []string
	// FileInfo holds every entry of the file info block as it is stored.
	FileInfo map[string][]byte
}

// Names in the file info.
const (
	lastKeyName          = "hfile.LASTKEY"
	averageKeyName       = "hfile.AVG_KEY_LEN"
	averageValueName     = "hfile.AVG_VALUE_LEN"
	createdName          = "hfile.CREATE_TIME_TS"
	maxTagsName          = "hfile.MAX_TAGS_LEN"
	compressedTagsName   = "hfile.TAGS_COMPRESSED"
	cellVersionName      = "KEY_VALUE_VERSION"
	encodingName         = "DATA_BLOCK_ENCODING"
	indexEncodingName    = "INDEX_BLOCK_ENCODING"
	timeRangeName        = "TIMERANGE"
	earliestPutName      = "EARLIEST_PUT_TS"
	familyMarkersName    = "DELETE_FAMILY_COUNT"
	bloomTypeName        = "BLOOM_FILTER_TYPE"
	bloomPrefixName      = "BLOOM_FILTER_PARAM"
	lastBloomKeyName     = "LAST_BLOOM_KEY"
	maxSequenceIDName    = "MAX_SEQ_ID_KEY"
	bulkLoadTimeName     = "BULKLOAD_TIMESTAMP"
	bulkLoadTaskName     = "BULKLOAD_SOURCE_TASK"
	replacesName         = "COMPACTION_EVENT_KEY"
	majorCompactionName  = "MAJOR_COMPACTION_KEY"
	excludeFromMinorName = "EXCLUDE_FROM_MINOR_COMPACTION"

	protobufMagic = "PBUF"
)

func (t *trailer) info(size int64) Info {
	compression := Compression(fmt.Sprintf("number %d", t.compression))
	if uint64(t.compression) < uint64(len(compressions)) {
		compression = compressions[t.compression]
	}
	return Info{
		Size: size, MajorVersion: t.major, MinorVersion: t.minor, Cells: t.cells, Compression: compression,
		Encrypted: t.encrypted, Comparator: t.comparator, RawSize: t.rawBytes, IndexLevels: int(t.levels),
	}
}

// parseFileInfo fills in what the file info block at offset says.
func (info *Info) parseFileInfo(content []byte, offset int64) error {
	entries, ok := parseEntries(content)
	if !ok {
		return damage(offset, "the file info is malformed")
	}
	var malformed string
	number := func(name string, size int, absent int64) int64 {
		value, found := entries[name]
		if !found {
			return absent
		}
		if len(value) != size {
			malformed = name
		}
		c := cursor{rest: value}
		return int64(c.number(size))
	}
	text := func(name string) string {
		if value, found := entries[name]; found {
			return string(value)
		}
		return "NONE"
	}
	date := func(name string) time.Time {
		if _, found := entries[name]; !found {
			return time.Time{}
		}
		return time.UnixMilli(number(name, 8, 0)).UTC()
	}

	info.FileInfo = entries
	info.Encoding, info.Bloom = Encoding(text(encodingName)), BloomType(text(bloomTypeName))
	info.BloomPrefixLength = int(number(bloomPrefixName, 4, 0))
	info.FamilyMarkers, info.MaxSequenceID = number(familyMarkersName, 8, -1), number(maxSequenceIDName, 8, -1)
	info.HasTags, info.CompressedTags = number(maxTagsName, 4, -1) >= 0, number(compressedTagsName, 1, 0) != 0
	info.HasSequenceIDs = number(cellVersionName, 4, 0) == 1
	info.BulkLoadTime = date(bulkLoadTimeName)
	if created := date(createdName); created.UnixMilli() != 0 {
		info.Created = created
	}
	if info.MinTimestamp, info.MaxTimestamp, ok = parseTimeRange(entries[timeRangeName]); !ok {
		malformed = timeRangeName
	}
	if info.Bloom == RowPrefixBloom && (info.BloomPrefixLength < 1 || info.BloomPrefixLength > cell.MaxRowLength) {
		malformed = bloomPrefixName
	}
	if lastKey := cell.Key(entries[lastKeyName]); info.Cells > 0 && lastKey.Check() != nil {
		malformed = lastKeyName
	} else if info.Cells > 0 {
		info.LastKey = lastKey
	}
	if message, found := bytes.CutPrefix(entries[replacesName], []byte(protobufMagic)); found {
		c := cursor{rest: message}
		for field := range c.protoFields {
			info.Replaces = append(info.Replaces, string(field.Bytes))
		}
		if c.failed {
			malformed = replacesName
		}
	}
	if malformed != "" {
		return damage(offset, "the file info's %s is malformed", malformed)
	}
	if encoding := text(indexEncodingName); encoding != "NONE" {
		return unsupported("the index block encoding %q", encoding)
	}
	return nil
}

func parseEntries(content []byte) (map[string][]byte, bool) {
	body, found := bytes.CutPrefix(content, []byte(protobufMagic))
	c := cursor{rest: body}
	message, entries := c.delimited(), map[string][]byte{}
	for entry := range message.protoFields {
		var name, value []byte
		pair := cursor{rest: entry.Bytes}
		for field := range pair.protoFields {
			switch field.Number {
			case 1:
				name = field.Bytes
			case 2:
				value = field.Bytes
			}
		}
		if pair.failed {
			return nil, false
		}
		entries[string(name)] = bytes.Clone(value)
	}
	return entries, found && !message.failed
}

func encodeEntries(entries map[string][]byte) []byte {
	var message []byte
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		message = codec.AppendBytesField(message, 1, codec.AppendBytesField(codec.AppendBytesField(nil, 1, []byte(name)), 2, entries[name]))
	}
	return protowire.AppendBytes([]byte(protobufMagic), message)
}

// parseTimeRange reads two int64s, which HBase 1 pads with zeros, or the protobuf
// that some releases wrote.
func parseTimeRange(value []byte) (low, high int64, ok bool) {
	if value == nil {
		return math.MinInt64, math.MaxInt64, true
	}
	message, isProtobuf := bytes.CutPrefix(value, []byte(protobufMagic))
	c := cursor{rest: message}
	if !isProtobuf {
		return c.int64(), c.int64(), len(value) >= 16
	}
	for field := range c.protoFields {
		switch field.Number {
		case 1:
			low = int64(field.Varint)
		case 2:
			high = int64(field.Varint)
		}
	}
	return low, high, !c.failed
}
