package rpc

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

func TestExceptions(t *testing.T) {
	const throttling = "org.apache.hadoop.hbase.quotas.RpcThrottlingException"
	err := NewException(throttling, throttling+": "+throttling+": read size limit exceeded - wait 1hr, 2mins, 3sec, 4ms\n\tat Somewhere.java")
	if want := time.Hour + 2*time.Minute + 3004*time.Millisecond; RequestedWait(err) != want || Classify(err) != Wait {
		t.Errorf("%v asks for %s", err, RequestedWait(err))
	}
	if want := "RpcThrottlingException: read size limit exceeded - wait 1hr, 2mins, 3sec, 4ms"; err.Error() != want {
		t.Errorf("got %q", err)
	}
	for err, want := range map[error]Remedy{
		io.EOF: Relocate,
		&Exception{Class: "UnknownScannerException", doNotRetry: true}:                         Reopen,
		&Exception{Class: "FailedSanityCheckException", Message: "Requested row out of range"}: Relocate,
		&Exception{Class: "FailedSanityCheckException"}:                                        GiveUp,
		&Exception{Class: "IOException"}:                                                       Doubt,
		&Exception{Class: "SomeNewException", doNotRetry: true}:                                GiveUp,
	} {
		if got := Classify(err); got != want {
			t.Errorf("%v: remedy %d, want %d", err, got, want)
		}
	}
}

func frame(header *pb.ResponseHeader, rest ...byte) string {
	encoded, _ := proto.Marshal(header)
	body := append(protowire.AppendBytes(nil, encoded), rest...)
	return string(append([]byte{0, 0, 0, byte(len(body))}, body...))
}

func TestFaultyServers(t *testing.T) {
	refusal := &pb.ResponseHeader{CallId: new(uint32(refusalID)), Exception: &pb.ExceptionResponse{ExceptionClassName: new("AccessDeniedException")}}
	for reply, want := range map[string]string{
		"":                         "timeout",
		"HTTP/1.1 400 Bad Request": "is this an HBase port?",
		"\x3F\x00\x00\x00":         "cut short",
		frame(refusal):             "AccessDenied",
		frame(&pb.ResponseHeader{CallId: new(uint32(7))}, 0):       "answers call 7",
		frame(&pb.ResponseHeader{CallId: new(uint32(1))}, 0, 1, 2): "malformed",
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			if socket, err := listener.Accept(); err == nil {
				_, _ = io.WriteString(socket, reply)
				_, _ = io.Copy(io.Discard, socket)
				_ = socket.Close()
			}
		}()
		pool := NewPool("user", 500*time.Millisecond)
		_, err = pool.Do(t.Context(), Call{Address: listener.Addr().String(), Service: ClientService, Method: "Scan"})
		if _, refused := errors.AsType[*Exception](err); err == nil || !strings.Contains(err.Error(), want) || refused != (Classify(err) == GiveUp) {
			t.Errorf("after %q: %v, want %q", reply, err, want)
		}
		_ = listener.Close()
	}
}
