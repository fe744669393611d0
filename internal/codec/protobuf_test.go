package codec

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

func TestFieldsOfAMessageCutAnywhere(t *testing.T) {
	first := AppendVarintField(nil, 1, 150)
	second := protowire.AppendFixed32(protowire.AppendTag(first, 2, protowire.Fixed32Type), 7)
	message := AppendBytesField(second, 3, []byte("ab"))
	whole := map[int]string{0: "", len(first): "1=150 ", len(second): "1=150 2=0 ", len(message): "1=150 2=0 3=0ab "}
	var want string
	for size := range len(message) + 1 {
		got, fields := "", FieldsOf(message[:size])
		for fields.Next() {
			got += fmt.Sprintf("%d=%d%s ", fields.Number, fields.Varint, fields.Bytes)
		}
		text, isWhole := whole[size]
		if isWhole {
			want = text
		}
		if got != want || fields.Malformed() == isWhole {
			t.Errorf("%d bytes: got %q, malformed %t; want %q", size, got, fields.Malformed(), want)
		}
	}
	if fields := FieldsOf(message); !fields.Find(2) || fields.Find(1) || fields.Bytes != nil {
		t.Errorf("Find ends at %+v", fields)
	}
}
