package cli

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// walkThroughRecovery runs the commands of docs/recovery.md in a shell.
func walkThroughRecovery(t *testing.T, c *testcluster.Cluster) {
	const table = "shop:orders"
	c.CreateTable(t, testcluster.Table{Name: table, Families: []testcluster.Family{{Name: "d"}}, Splits: [][]byte{[]byte("m")}})
	write := func(kind testcluster.CellType, value string, rows ...string) {
		for _, row := range rows {
			c.Write(t, table, testcluster.Cell{Row: []byte(row), Family: "d", Timestamp: math.MaxInt64, Type: kind, Value: []byte(value)})
		}
		time.Sleep(2 * time.Millisecond) // each step has times of its own
	}
	write(testcluster.Put, "old", "eu-1", "eu-2", "us-1", "us-2")
	since := time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	name, err := tableArgument(table)
	must(t, err)
	must(t, snapshotsOf(t, c).client.TakeSnapshot(t.Context(), "orders-nightly", name, 0))
	write(testcluster.Put, "new", "eu-2", "eu-3")
	write(testcluster.DeleteFamily, "", "us-2")
	before := c.Digest(t, table, testcluster.Scan{})
	write(testcluster.DeleteFamily, "", "eu-1", "eu-2", "eu-3")
	write(testcluster.Put, "since", "us-1")

	bad := int64(math.MaxInt64)
	for _, script := range scriptsOf(t, "recovery.md") {
		output := runScript(t, c, script, "LOGS="+allLogs, "SINCE="+since, fmt.Sprint("BAD=", bad))
		for _, match := range regexp.MustCompile(`"table":"shop:orders","write_time":(\d+)}`).FindAllStringSubmatch(output, -1) {
			writeTime, err := strconv.ParseInt(match[1], 10, 64)
			must(t, err)
			bad = min(bad, writeTime)
		}
	}

	if got := c.Digest(t, "shop:restored", testcluster.Scan{}); got != before {
		t.Errorf("the restored table holds %+v, want %+v", got, before)
	}
	var got []string
	for _, cell := range c.Cells(t, table, testcluster.Scan{}) {
		got = append(got, fmt.Sprintf("%s=%s", cell.Row, cell.Value))
	}
	if want := strings.Fields("eu-1=old eu-2=new eu-3=new us-1=since"); !slices.Equal(got, want) {
		t.Errorf("the live table holds %q, want %q", got, want)
	}
}

func TestCopyWithATimestampKeepsNewestVersionsAndExpiry(t *testing.T) {
	c := testcluster.Main(t)
	from, to := createAwkwardTarget(t, c, c.TableName(t, "")), c.NewTable(t, []string{"a"})
	now, hour := time.Now().UnixMilli(), time.Hour.Milliseconds()
	c.Write(t, from,
		testcluster.Cell{Row: []byte("r"), Family: "a", Timestamp: 1, Value: []byte("older")},
		testcluster.Cell{Row: []byte("r"), Family: "a", Timestamp: 2, Value: []byte("newest")},
		testcluster.Cell{Row: []byte("s"), Family: "a", Timestamp: now - 2*hour, Value: []byte("brief"), TTL: 3 * hour})
	args := []string{"copytable", from, "--new.name", to, "--families", "a", "--timestamp", fmt.Sprint(now)}
	hbmr(t, c, append(args, "--all.cells")...).want(t, 1, "delete markers cannot take a new timestamp")
	hbmr(t, c, args...).want(t, 0, "OLDER_VERSIONS_LEFT_OUT=1\n")

	want := c.NewTable(t, []string{"a"})
	c.Write(t, want,
		testcluster.Cell{Row: []byte("r"), Family: "a", Timestamp: now, Value: []byte("newest")},
		testcluster.Cell{Row: []byte("s"), Family: "a", Timestamp: now, Value: []byte("brief"), TTL: hour})
	wantSameCells(t, c, want, testcluster.Scan{}, c, to)
}
