package mapreduce

import (
	"bytes"
	"encoding/gob"
	"fmt"
)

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
