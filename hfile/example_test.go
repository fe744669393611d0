package hfile_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
)

func Example() {
	var cells cell.Block
	for _, fruit := range []string{"apple", "banana", "cherry"} {
		cells = cells.Append(&cell.Fields{
			Row: []byte(fruit), Family: []byte("d"), Qualifier: []byte("letters"),
			Timestamp: 1700000000000, Type: cell.Put, Value: fmt.Append(nil, len(fruit)),
		})
	}

	var file bytes.Buffer
	w, err := hfile.NewWriter(&file, hfile.Options{Compression: hfile.Snappy, Encoding: hfile.FastDiff, Bloom: hfile.RowBloom})
	if err != nil {
		log.Fatal(err)
	}
	for c := range cells.Cells() {
		if err := w.Append(c); err != nil {
			log.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}

	r, err := hfile.Open(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Info().Cells, "cells from", r.Info().FirstKey)
	s := r.Scan(cell.Range{Start: []byte("b")})
	for s.Next() {
		fmt.Printf("%s = %s\n", s.Cell().Row(), s.Cell().Value())
	}
	if err := s.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 3 cells from apple/d:letters/1700000000000/Put
	// banana = 6
	// cherry = 6
}
