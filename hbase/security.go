package hbase

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/descriptor"
	"github.com/hbmr/hbmr/schema"
)

// Security says what a cluster enforces.
type Security struct {
	// Grants are those on tables and columns, and ACLs those on cells.
	Grants, ACLs bool
	// Visibility says that labels hide cells.
	Visibility bool
	// Labels are the cluster's. They are nil if they may hide cells from this user.
	Labels cell.Labels
}

// Restricted reports whether labels may hide cells from this user.
func (s Security) Restricted() bool { return s.Visibility && s.Labels == nil }

// Security asks what the cluster enforces. That is one call, unless it has labels.
func (c *Client) Security(ctx context.Context) (Security, error) {
	var reply pb.SecurityCapabilitiesResponse
	err := c.callMaster(ctx, "getSecurityCapabilities", &pb.SecurityCapabilitiesRequest{}, &reply)
	s := Security{
		Grants:     slices.Contains(reply.Capabilities, pb.SecurityCapabilitiesResponse_AUTHORIZATION),
		ACLs:       slices.Contains(reply.Capabilities, pb.SecurityCapabilitiesResponse_CELL_AUTHORIZATION),
		Visibility: slices.Contains(reply.Capabilities, pb.SecurityCapabilitiesResponse_CELL_VISIBILITY),
	}
	if err == nil && s.Visibility {
		s.Labels, err = c.labels(ctx)
	}
	if err != nil {
		return s, fmt.Errorf("find out what cell security %s has: %w", c, err)
	}
	return s, nil
}

// labels reads hbase:labels. A row's key is a label's number, the qualifier 0
// holds its name, and the other qualifiers are its users. All but the name
// "system" have that label themselves, so whoever sees one sees every cell.
func (c *Client) labels(ctx context.Context) (cell.Labels, error) {
	table := schema.TableName{Namespace: "hbase", Qualifier: "labels"}
	labels, seesAll := cell.Labels{}, false
	_, err := c.Scan(ctx, Scan{Table: table, Versions: 1}, func(batch cell.Batch) error {
		for entry := range batch.Cells.Cells() {
			seesAll = seesAll || entry.Tags().Has(cell.TagVisibility)
			if row := entry.Row(); len(row) == 4 && string(entry.Qualifier()) == "\x00" {
				labels[int32(binary.BigEndian.Uint32(row))] = string(entry.Value())
			}
		}
		return nil
	})
	if err != nil && !Denied(err) || seesAll {
		return labels, err
	}
	// Either the labels are hidden, or there are none.
	list, err := c.callService(ctx, table, "VisibilityLabelsService", "listLabels", nil)
	if err == nil && len(list) == 0 {
		return cell.Labels{1: cell.SystemLabel}, nil
	}
	if Denied(err) {
		err = nil
	}
	return nil, err
}

// Right is what a grant allows. The values are HBase's.
type Right uint64

// The rights that the tools need.
const (
	Read   Right = 0
	Write  Right = 1
	Create Right = 3
	Admin  Right = 4
)

// String returns the letter by which the HBase shell grants it.
func (r Right) String() string { return "RWXCA"[r : r+1] }

// May reports whether the user has a right on all of these columns or, if
// there are none, the table. A scan beyond them may succeed, and leave cells out.
//
//	1 Permission... { 1 type, 4 TablePermission { 1 table, 2 family, 3 qualifier, 4 action } }
func (c *Client) May(ctx context.Context, right Right, table schema.TableName, columns []schema.Column) (bool, error) {
	const onTable = 3
	name, err := proto.Marshal(descriptor.NameProto(table))
	if err != nil {
		return false, err
	}
	if len(columns) == 0 {
		columns = []schema.Column{{}}
	}
	var request []byte
	for _, column := range columns {
		wanted := codec.AppendVarintField(codec.AppendBytesField(nil, 1, name), 4, uint64(right))
		if column.Family != "" {
			wanted = codec.AppendBytesField(wanted, 2, []byte(column.Family))
		}
		if column.Qualifier != nil {
			wanted = codec.AppendBytesField(wanted, 3, column.Qualifier)
		}
		request = codec.AppendBytesField(request, 1, codec.AppendBytesField(codec.AppendVarintField(nil, 1, onTable), 4, wanted))
	}
	if _, err = c.callService(ctx, table, "AccessControlService", "CheckPermissions", request); err != nil && !Denied(err) {
		return false, fmt.Errorf("check the grants on %s: %w", table, err)
	}
	return err == nil, nil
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
