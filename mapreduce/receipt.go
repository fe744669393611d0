package mapreduce

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"fmt"

	"github.com/hbmr/hbmr/cell"
)

// Receipt is the record of the one attempt at a split that counts.
type Receipt struct {
	// Index is the split's place in the plan. One that ran long has a receipt for
	// each Piece, in which Split is what was read and Rest what was left.
	Index, Piece int
	Split        Split
	Rest         *Split
	Counters     Counters
	// Output is what the sink's Writer returned.
	Output json.RawMessage
	// Note is the task's.
	Note []byte
	// Rows spans the rows seen, when the engine had to check their order.
	Rows *cell.Range
}

// DecodeOutput returns the value that a receipt's Writer has marshalled.
func DecodeOutput[T any](receipt Receipt) (value T, _ error) {
	if err := json.Unmarshal(receipt.Output, &value); err != nil {
		return value, fmt.Errorf("read the receipt of %s: %w", receipt.Split, err)
	}
	return value, nil
}

// EncodeNote returns a value that encoding/gob can write, as a [Task]'s Note.
func EncodeNote[T any](value T) ([]byte, error) {
	var note bytes.Buffer
	err := gob.NewEncoder(&note).Encode(value)
	return note.Bytes(), err
}

// DecodeNotes returns the values of those receipts that have a note.
func DecodeNotes[T any](receipts []Receipt) (values []T, _ error) {
	for _, receipt := range receipts {
		if len(receipt.Note) == 0 {
			continue
		}
		var value T
		if err := gob.NewDecoder(bytes.NewReader(receipt.Note)).Decode(&value); err != nil {
			return nil, fmt.Errorf("read the receipt of %s: %w", receipt.Split, err)
		}
		values = append(values, value)
	}
	return values, nil
}
