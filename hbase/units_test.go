package hbase

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
)

func TestClusterKeys(t *testing.T) {
	for key, want := range map[string]string{
		"a":                    "a:2181:/hbase",
		"a,b:2182:/x/y":        "a:2182,b:2182:/x/y",
		"a:1,b:2,c:3:/hbase":   "a:1,b:2,c:3:/hbase",
		"a:1,b:2:3:/hbase":     "a:1,b:2:/hbase",
		"a:1,b:/x":             "a:1,b:2181:/x",
		"[::1]:2182":           "[::1]:2182:/hbase",
		"[::1]":                "[::1]:2181:/hbase",
		"":                     "",
		"a:port":               "",
		"a:99999":              "",
		"a,,b":                 "",
		"a:2181:/hbase/":       "",
		"hbase+zk://a:2181/hb": "",
	} {
		config := &conf.Config{}
		config.Set(clientQuorumKey, "observer.of.the.other.cluster")
		got := ""
		if SetClusterKey(config, key) == nil {
			got = newZooKeeper(config).String()
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", key, got, want)
		}
	}
}

func TestRegionsMustTile(t *testing.T) {
	for list, tiles := range map[string]bool{
		"-": true, "-a a-b b-": true,
		"": false, "-a": false, "a-": false, "-a b-": false, "-b a-": false, "- -": false, "-a a- a-b b-": false,
	} {
		var regions Regions
		for bounds := range strings.FieldsSeq(list) {
			start, stop, _ := strings.Cut(bounds, "-")
			regions = append(regions, Region{Rows: cell.Range{Start: []byte(start), Stop: []byte(stop)}})
		}
		if err := regions.checkTiling(); (err == nil) != tiles {
			t.Errorf("%q: %v", list, err)
		}
	}
}

func rowsOf(count int) cell.Block {
	var cells cell.Block
	for i := range count {
		cells = cells.Append(&cell.Fields{Row: fmt.Appendf(nil, "%04d", i), Family: []byte("d"), Type: cell.Put})
	}
	return cells
}

func TestOnlyConfirmedActionsCount(t *testing.T) {
	stored := func(index uint32) *pb.ResultOrException {
		return &pb.ResultOrException{Index: &index, Result: &pb.Result{}}
	}
	thrown := func(class string) *pb.NameBytesPair { return &pb.NameBytesPair{Name: new("org.example." + class)} }
	for _, test := range []struct {
		result      *pb.RegionActionResult
		left, cause string
	}{
		{&pb.RegionActionResult{ResultOrException: []*pb.ResultOrException{stored(2), stored(0), stored(1)}}, "", "<nil>"},
		{&pb.RegionActionResult{ResultOrException: []*pb.ResultOrException{stored(0), stored(0), stored(2), stored(9)}}, "0001", "leaves out"},
		{&pb.RegionActionResult{Exception: thrown("NotServingRegionException")}, "000000010002", "NotServingRegion"},
		{&pb.RegionActionResult{ResultOrException: []*pb.ResultOrException{
			{Index: new(uint32(0)), Exception: thrown("RegionTooBusyException")}, stored(1),
			{Index: new(uint32(2)), Exception: thrown("AccessDeniedException")},
		}}, "00000002", "AccessDenied"},
	} {
		m := &multi{}
		for row := range rowsOf(3).Rows() {
			m.addRow(row)
		}
		response, err := proto.Marshal(&pb.MultiResponse{RegionActionResult: []*pb.RegionActionResult{test.result}})
		if err != nil {
			t.Fatal(err)
		}
		cause, left := m.acknowledge(response, 3), ""
		for c := range m.cells.Cells() {
			left += string(c.Row())
		}
		if left != test.left || !strings.Contains(fmt.Sprint(cause), test.cause) {
			t.Errorf("rows %q are left, for %v; want %q, for %s", left, cause, test.left, test.cause)
		}
	}
}

func encodeMulti(m *multi, cells cell.Block) {
	m.cells, m.actions = m.cells[:0], m.actions[:0]
	for row := range cells.Rows() {
		m.addRow(row)
	}
	m.encode(len(m.actions), nil)
}

func TestMultiAllocatesNothingPerRow(t *testing.T) {
	m, cells := &multi{region: &location{}}, rowsOf(callActions)
	if allocations := testing.AllocsPerRun(5, func() { encodeMulti(m, cells) }); allocations > 2 {
		t.Errorf("%v allocations for one call", allocations)
	}
}

func BenchmarkEncodeMulti(b *testing.B) {
	m, cells := &multi{region: &location{}}, rowsOf(callActions)
	b.SetBytes(int64(len(cells)))
	for b.Loop() {
		encodeMulti(m, cells)
	}
}
