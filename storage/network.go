package storage

import (
	"errors"
	"net"
)

func isNetworkError(err error) bool {
	_, found := errors.AsType[*net.OpError](err)
	return found
}
