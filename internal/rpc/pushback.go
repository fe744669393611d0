package rpc

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// Pushback is a server's way of asking for less.
type Pushback int

const (
	// NoPushback is any other outcome.
	NoPushback Pushback = iota
	// Quota means that an operator's throttle is used up for now.
	Quota
	// Overload means that the server's queues, or a region's memory, are full.
	Overload
)

// PushbackOf says whether a call was turned away. The remedy is then [Wait].
func PushbackOf(err error) Pushback {
	exception, answered := errors.AsType[*Exception](err)
	if !answered || exception.refusal {
		return NoPushback
	}
	switch exception.Class {
	case "RpcThrottlingException", "ThrottlingException":
		return Quota
	case "CallQueueTooBigException", "CallDroppedException", "RegionTooBusyException":
		return Overload
	}
	if exception.overloaded {
		return Overload
	}
	return NoPushback
}

// saysOverloaded reads server_overloaded, a field that gohbase's message lacks,
// from the unknown fields of an ExceptionResponse.
func saysOverloaded(unknown []byte) bool {
	for len(unknown) > 0 {
		number, kind, n := protowire.ConsumeField(unknown)
		if n < 0 {
			return false
		}
		if number == 6 && kind == protowire.VarintType {
			return unknown[n-1] != 0
		}
		unknown = unknown[n:]
	}
	return false
}
