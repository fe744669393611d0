package rpc

import (
	"errors"

	"github.com/hbmr/hbmr/internal/codec"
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
	fields := codec.FieldsOf(unknown)
	return fields.Find(6) && fields.Varint != 0
}
