package hbase

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/cell"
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
