package hbase

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/internal/codec"
	"github.com/hbmr/hbmr/internal/rpc"
	"github.com/hbmr/hbmr/internal/rpc/descriptor"
	"github.com/hbmr/hbmr/schema"
)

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

// Denied reports whether an error is for want of a grant.
func Denied(err error) bool { return rpc.Threw(err, "AccessDeniedException") }
