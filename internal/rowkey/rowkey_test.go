package rowkey

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/cell"
)

func bound(text string) (*Key, [][]byte, error) {
	names := []string{"id", "ts", "d:name", "none", "huge"}
	record := [][]byte{[]byte("abc"), []byte("258"), []byte("Ann"), nil, make([]byte, cell.MaxRowLength)}
	template, err := Parse(text)
	if err != nil {
		return nil, nil, err
	}
	key, err := template.Bind(func(name string) (int, error) {
		if i := slices.Index(names, name); i >= 0 {
			return i, nil
		}
		return 0, fmt.Errorf("no field %s", name)
	})
	return key, record, err
}

func TestKeys(t *testing.T) {
	for text, want := range map[string]string{
		"{md5(id):2}|{id}|{ts:long}": `90|abc|\x00\x00\x00\x00\x00\x00\x01\x02`,
		"{md5(id)}":                  "900150983cd24fb0d6963f7d28e17f72", // RFC 1321
		"{md5(d:name):3}":            "82e",
		`\x7B{ d:name }\x7D\x00`:     `{Ann}\x00`,
		"{d:name:string}{ts:short}":  `Ann\x01\x02`,
	} {
		key, record, err := bound(text)
		if err != nil {
			t.Fatal(err)
		}
		got, err := key.Append(nil, record)
		if err != nil || cell.Escape(got) != want {
			t.Errorf("%s: got %s, %v; want %s", text, cell.Escape(got), err, want)
		}
		if n := testing.AllocsPerRun(10, func() { got, _ = key.Append(got[:0], record) }); n > 0 {
			t.Errorf("%s: %v allocations per key", text, n)
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"id":           "names no field",
		"{}":           "names no field",
		"{id":          "do not pair",
		"id}":          "do not pair",
		"{{id}}":       "do not pair",
		`\xZ{id}`:      "bad escape",
		"{md5(id):33}": "from 1 to 32",
		"{id:lung}":    "no field id:lung",
		"{id:long}":    "'abc' is not a valid long",
		"{id}|{none}":  "field none is empty",
		"x{huge}":      "has 32768 bytes",
	} {
		key, record, err := bound(text)
		if err == nil {
			_, err = key.Append(nil, record)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
