package wal

import (
	"fmt"

	"github.com/hbmr/hbmr/cell"
)

// IsEvent reports whether c is no data but the record of an event, such as a
// flush or a bulk load.
func IsEvent(c cell.Cell) bool { return string(c.Family()) == "METAFAMILY" }

// BulkLoad is the record of HFiles that a region took. Their cells are in no log.
type BulkLoad struct {
	// Sequence is the load's place among the region's edits.
	Sequence int64
	Files    []LoadedFile
}

// LoadedFile names a file in a family's folder.
type LoadedFile struct {
	Family, Name string
}

// ParseBulkLoad reads an event. Any other kind yields a BulkLoad with no files.
func ParseBulkLoad(event cell.Cell) (BulkLoad, error) {
	const loadStore, loadSequence = 3, 4
	var load BulkLoad
	if string(event.Qualifier()) != "HBASE::BULK_LOAD" {
		return load, nil
	}
	err := eachField(event.Value(), func(f field) error {
		switch f.number {
		case loadStore:
			return load.addStore(f.bytes)
		case loadSequence:
			load.Sequence = max(int64(f.value), 0) // a load without one lies under all edits
		}
		return nil
	})
	if err != nil {
		return load, fmt.Errorf("the record of a bulk load is damaged: %w", err)
	}
	return load, nil
}

func (l *BulkLoad) addStore(message []byte) error {
	const storeFamily, storeFile = 1, 3
	var family string
	return eachField(message, func(f field) error {
		switch f.number {
		case storeFamily:
			family = string(f.bytes)
		case storeFile:
			l.Files = append(l.Files, LoadedFile{family, string(f.bytes)})
		}
		return nil
	})
}
