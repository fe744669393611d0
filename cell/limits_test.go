package cell

import (
	"encoding/binary"
	"errors"
	"testing"
)

func TestReadAndBuiltCellsHaveOneLimit(t *testing.T) {
	head := Block{}.Append(&Fields{Row: []byte("r"), Family: []byte("d"), Qualifier: []byte("q"), Type: Put}).First()
	memory := make(Cell, len(head)+MaxSize) // its pages are never touched
	copy(memory, head)
	for value, fits := range map[int]bool{MaxSize - 1: true, MaxSize: false} {
		c := memory[:len(head)+value]
		binary.BigEndian.PutUint32(c[4:], uint32(value))
		fields := Fields{Row: c.Row(), Qualifier: c.Qualifier(), Value: c.Value(), Type: Put}
		for _, err := range []error{c.Check(), fields.Check()} {
			if size, _ := errors.AsType[TooLarge](err); fits && err != nil || !fits && size != MaxSize+1 {
				t.Errorf("a value of %d bytes: %v", value, err)
			}
		}
	}
}
