package hbase

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/descriptor"
	"github.com/hbmr/hbmr/internal/rpc/pb2"
	"github.com/hbmr/hbmr/internal/wait"
	"github.com/hbmr/hbmr/schema"
)

// procedureTimeout bounds the wait for the master to finish a change.
const procedureTimeout = 20 * time.Minute

// Tables returns the names of the users' tables, sorted.
func (c *Client) Tables(ctx context.Context) ([]schema.TableName, error) {
	var reply pb.GetTableNamesResponse
	// HBase 2.6 would otherwise leave out a namespace named backup, too.
	request := &pb.GetTableNamesRequest{IncludeSysTables: new(true)}
	if err := c.callMaster(ctx, "GetTableNames", request, &reply); err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	names := make([]schema.TableName, len(reply.TableNames))
	for i, name := range reply.TableNames {
		names[i] = descriptor.Name(name)
	}
	names = slices.DeleteFunc(names, schema.TableName.System)
	slices.SortFunc(names, func(a, b schema.TableName) int { return strings.Compare(a.String(), b.String()) })
	return names, nil
}

// Describe returns a table's schema, or an error that wraps [ErrNoTable].
// Under access control it needs CREATE or ADMIN: see [Denied].
func (c *Client) Describe(ctx context.Context, table schema.TableName) (*schema.Table, error) {
	request := &pb.GetTableDescriptorsRequest{TableNames: []*pb.TableName{descriptor.NameProto(table)}}
	var reply pb.GetTableDescriptorsResponse
	if err := c.callMaster(ctx, "GetTableDescriptors", request, &reply); err != nil {
		return nil, fmt.Errorf("describe %s: %w", table, err)
	}
	if len(reply.TableSchema) == 0 {
		return nil, c.missing(table)
	}
	return descriptor.Table(reply.TableSchema[0]), nil
}

// CreateTable creates a table, and its namespace if that is missing, and
// returns once its regions are served.
func (c *Client) CreateTable(ctx context.Context, table *schema.Table, splitPoints [][]byte) error {
	if err := c.ensureNamespace(ctx, table.Name.Namespace); err != nil {
		return fmt.Errorf("create the namespace %s: %w", table.Name.Namespace, err)
	}
	// The nonce lets the master recognise a request that we had to send again.
	request := &pb.CreateTableRequest{
		TableSchema: descriptor.TableProto(table), SplitKeys: splitPoints,
		NonceGroup: new(rand.Uint64()), Nonce: new(rand.Uint64()),
	}
	if err := c.runProcedure(ctx, "CreateTable", request); err != nil {
		return fmt.Errorf("create the table %s: %w", table.Name, err)
	}
	return nil
}

func (c *Client) ensureNamespace(ctx context.Context, namespace string) error {
	if namespace == schema.DefaultNamespace {
		return nil
	}
	err := c.callMaster(ctx, "GetNamespaceDescriptor", &pb.GetNamespaceDescriptorRequest{NamespaceName: &namespace}, &pb2.Empty{})
	if Denied(err) { // to look needs ADMIN, and to create a table there only CREATE
		return nil
	} else if !rpc.Threw(err, "NamespaceNotFoundException") {
		return err
	}
	err = c.runProcedure(ctx, "CreateNamespace", &pb.CreateNamespaceRequest{NamespaceDescriptor: &pb.NamespaceDescriptor{Name: []byte(namespace)}})
	if rpc.Threw(err, "NamespaceExistException") { // another job was quicker
		return nil
	}
	return err
}

func (c *Client) runProcedure(ctx context.Context, method string, request proto.Message) error {
	var started pb2.ProcedureStarted
	if err := c.callMaster(ctx, method, request, &started); err != nil || started.Id == nil {
		return err
	}
	return c.awaitProcedure(ctx, started.GetId())
}

func (c *Client) awaitProcedure(ctx context.Context, id uint64) error {
	return poll(ctx, func(ctx context.Context) (bool, error) {
		var result pb.GetProcedureResultResponse
		if err := c.callMaster(ctx, "getProcedureResult", &pb.GetProcedureResultRequest{ProcId: &id}, &result); err != nil {
			return false, err
		}
		if thrown := result.GetException().GetGenericException(); thrown != nil {
			return false, rpc.NewException(thrown.GetClassName(), thrown.GetMessage())
		}
		if result.GetState() == pb.GetProcedureResultResponse_NOT_FOUND {
			return false, errors.New("the master has forgotten the request")
		}
		return result.GetState() == pb.GetProcedureResultResponse_FINISHED, nil
	})
}

func poll(ctx context.Context, finished func(context.Context) (bool, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, procedureTimeout, fmt.Errorf("the master has not finished after %s", procedureTimeout))
	defer cancel()
	for start := time.Now(); ; {
		if done, err := finished(ctx); done || err != nil {
			return err
		}
		if err := wait.Sleep(ctx, min(10*time.Millisecond+time.Since(start)/20, time.Second)); err != nil {
			return err
		}
	}
}
