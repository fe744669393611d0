package hbase

import (
	"context"
	"errors"
	"fmt"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/schema"
)

// callRegion makes one call to a region's server, when that is ready for it.
func (c *Client) callRegion(ctx context.Context, region *location, call rpc.Call, request, response proto.Message) (cells []byte, _ error) {
	err := c.throughGate(ctx, region.Server, func() (err error) {
		cells, err = c.callRegionNow(ctx, region, call, request, response)
		return err
	})
	return cells, err
}

func (c *Client) callRegionNow(ctx context.Context, region *location, call rpc.Call, request, response proto.Message) ([]byte, error) {
	call.Address, call.Service = region.Server, rpc.ClientService
	cells, err := c.pool.Invoke(ctx, call, request, response)
	if err != nil && ctx.Err() == nil {
		c.noteFailure(region, err)
	}
	return cells, err
}

// callMaster calls the active master, with retries.
func (c *Client) callMaster(ctx context.Context, method string, request, response proto.Message) error {
	return c.retrying(ctx, func() error { return c.tryMaster(ctx, rpc.Call{Method: method}, request, response) })
}

func (c *Client) tryMaster(ctx context.Context, call rpc.Call, request, response proto.Message) error {
	found, err := c.registry.current(ctx)
	if err != nil {
		return err
	}
	if call.Address, call.Service = found.master, rpc.MasterService; found.master == "" {
		err = errors.New("no master is active")
	} else if _, err = c.pool.Invoke(ctx, call, request, response); err != nil {
		err = fmt.Errorf("master: %w", err)
	}
	if err != nil && rpc.Classify(err) == rpc.Relocate {
		c.registry.forget()
	}
	return err
}

// callService calls a coprocessor in a table's first region, with retries.
func (c *Client) callService(ctx context.Context, table schema.TableName, service, method string, request []byte) ([]byte, error) {
	var reply pb.CoprocessorServiceResponse
	err := c.retrying(ctx, func() error {
		region, err := c.locate(ctx, table, nil)
		if err != nil {
			return err
		}
		call := &pb.CoprocessorServiceCall{Row: []byte{}, ServiceName: &service, MethodName: &method, Request: append([]byte{}, request...)}
		_, err = c.callRegion(ctx, region, rpc.Call{Method: "ExecService"}, &pb.CoprocessorServiceRequest{Region: region.specifier(), Call: call}, &reply)
		return err
	})
	return reply.GetValue().GetValue(), err
}
