package rpc

import (
	"testing"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

func TestAnyExceptionCanSayThatTheServerIsOverloaded(t *testing.T) {
	for flag, want := range map[uint64]Pushback{0: NoPushback, 1: Overload} {
		thrown := &pb.ExceptionResponse{ExceptionClassName: new("org.example.NewException")}
		thrown.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 6, protowire.VarintType), flag))
		header, err := proto.Marshal(&pb.ResponseHeader{CallId: new(uint32(0)), Exception: thrown})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := new(conn).parse(protowire.AppendBytes(nil, header)); PushbackOf(err) != want || (Classify(err) == Wait) != (want == Overload) {
			t.Errorf("server_overloaded=%d gives %d and %d", flag, PushbackOf(err), Classify(err))
		}
	}
}
