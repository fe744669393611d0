package examples

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/internal/testcluster"
	_ "github.com/hbmr/hbmr/job" // so that a change in the library ends the cached result
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// build copies the examples into a module outside the repository, as a user would,
// and returns the folder of their programs.
func build(t *testing.T) string {
	module, programs := t.TempDir(), t.TempDir()
	repository, err := filepath.Abs("..")
	must(t, err)
	mains, err := filepath.Glob("*/main.go")
	must(t, err)
	for _, main := range mains {
		must(t, os.CopyFS(filepath.Join(module, filepath.Dir(main)), os.DirFS(filepath.Dir(main))))
	}
	for _, args := range [][]string{{"mod", "init", "example.com/jobs"}, {"work", "init", ".", repository}, {"build", "-ldflags=-s -w", "-o", programs, "./..."}} {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir, command.Env = module, append(os.Environ(), "GOWORK=")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args, err, output)
		}
	}
	return programs
}

// shop is a cluster with a table of orders, and what the Java client finds in it.
type shop struct {
	*testcluster.Cluster
	programs string
	table    string
	// orders holds each order's values by qualifier.
	orders map[string]map[string]string
}

func cell(row, qualifier, value string) testcluster.Cell {
	return testcluster.Cell{Row: []byte(row), Family: "d", Qualifier: []byte(qualifier), Timestamp: 10, Value: []byte(value)}
}

func (s *shop) fill(t *testing.T) {
	s.table = s.TableName(t, "shop")
	s.CreateTable(t, testcluster.Table{
		Name: s.table, Splits: [][]byte{[]byte("o0700"), []byte("o1400")},
		Families: []testcluster.Family{{Name: "d", Settings: map[string]string{"VERSIONS": "3"}}, {Name: "e"}},
	})
	var cells []testcluster.Cell
	for i := range 3000 {
		row := fmt.Sprintf("o%04d", i)
		older := cell(row, "cents", "999999")
		older.Timestamp, older.TTL = 9, 1<<50
		cells = append(cells, older, cell(row, "cents", strconv.Itoa(i*37%1000)), cell(row, "city", fmt.Sprint("city", i%7)))
		if i%10 != 0 {
			cells = append(cells, cell(row, "customer", fmt.Sprint("c", i%41)))
		}
		if i%3 != 0 {
			cells = append(cells, cell(row, "payload", `{"a":1}`[:7-i%4/3]), testcluster.Cell{Row: []byte(row), Family: "e", Timestamp: 3})
		}
	}
	s.Write(t, s.table, cells...)
	s.orders = map[string]map[string]string{}
	for _, c := range s.Cells(t, s.table, testcluster.Scan{Versions: 1}) {
		if s.orders[string(c.Row)] == nil {
			s.orders[string(c.Row)] = map[string]string{}
		}
		s.orders[string(c.Row)][string(c.Qualifier)] = string(c.Value)
	}
}

func (s *shop) command(t *testing.T, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), filepath.Join(s.programs, program), args...)
	command.Env = []string{"HBASE_CONF_DIR=" + s.ConfDir, "HOME=" + s.programs, "TMPDIR=" + s.programs, "AWS_EC2_METADATA_DISABLED=true"}
	return command
}

// run fails the test unless the program succeeds.
func (s *shop) run(t *testing.T, program string, args ...string) (stdout, stderr string) {
	t.Helper()
	var messages bytes.Buffer
	command := s.command(t, program, args...)
	command.Stderr = &messages
	result, err := command.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, &messages)
	}
	return string(result), messages.String()
}

// want compares the cells that the Java client finds with values by "row/family:qualifier".
func (s *shop) want(t *testing.T, table string, scan testcluster.Scan, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for _, c := range s.Cells(t, table, scan) {
		got[fmt.Sprintf("%s/%s:%s", c.Row, c.Family, c.Qualifier)] = string(c.Value)
	}
	if len(want) == 0 || !maps.Equal(got, want) {
		t.Errorf("%s holds %d cells, %.300q; want %d, %.300q", table, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func TestExamples(t *testing.T) {
	s := &shop{Cluster: testcluster.Main(t), programs: build(t)}
	s.fill(t)
	t.Run("inspect", s.inspect)
	t.Run("summary", s.summary)
	t.Run("index", s.index)
	t.Run("group", s.group)
	t.Run("rekey", s.rekey)
	t.Run("killed and resumed", s.killAndResume)
	t.Run("planned", s.plan)
	// These change the table.
	t.Run("join", s.join)
	t.Run("deleterange", s.deleteRange)
}

func (s *shop) inspect(t *testing.T) {
	counts := map[string]int{}
	for _, order := range s.orders {
		counts[order["payload"]]++
	}
	want := fmt.Sprintf("%d valid, %d invalid, %d missing\n", counts[`{"a":1}`], counts[`{"a":1`], counts[""])
	if got, _ := s.run(t, "inspect", s.table, "d", "payload"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func (s *shop) summary(t *testing.T) {
	want := map[string]string{}
	for _, order := range s.orders {
		key := order["city"] + "/s:cents"
		total, _ := strconv.Atoi(want[key])
		cents, _ := strconv.Atoi(order["cents"])
		want[key] = strconv.Itoa(total + cents)
	}
	target := s.TableName(t, "")
	if _, counters := s.run(t, "summary", s.table, target); !strings.Contains(counters, "Combine output records=21\n") {
		t.Errorf("want a pair for each of 7 cities in 3 regions:\n%s", counters)
	}
	s.want(t, target, testcluster.Scan{}, want)
}

func (s *shop) index(t *testing.T) {
	indexes := map[string]string{"city": s.NewTable(t, []string{"i"}, []byte("city3")), "customer": s.TableName(t, "")}
	s.run(t, "index", s.table, "d:city="+indexes["city"], "d:customer="+indexes["customer"])
	for qualifier, table := range indexes {
		want := map[string]string{}
		for row, order := range s.orders {
			if value, found := order[qualifier]; found {
				want[value+"\x00"+row+"/i:row"] = row
			}
		}
		if s.want(t, table, testcluster.Scan{}, want); len(s.StoreFiles(t, table)) == 0 {
			t.Errorf("%s has no store files, so it was not bulk loaded", table)
		}
	}
}

func (s *shop) groups() map[string]string {
	want := map[string]string{}
	for row, order := range s.orders {
		if customer, found := order["customer"]; found {
			key := order["city"] + "+" + customer
			size, _ := strconv.Atoi(want[key+"/s:size"])
			want[key+"/s:size"], want[key+"/members:"+row] = strconv.Itoa(size+1), ""
		}
	}
	return want
}

func (s *shop) group(t *testing.T) {
	peer := *s
	peer.Cluster = testcluster.Peer(t)
	target := peer.TableName(t, "")
	s.run(t, "group", s.table, target, "d:city", "d:customer", "--separator", "+", "--peer.adr", peer.Key)
	peer.want(t, target, testcluster.Scan{}, s.groups())
}

func (s *shop) rekey(t *testing.T) {
	target := s.TableName(t, "")
	s.run(t, "rekey", s.table, target, "--buckets", "5", "--direct", "--bulkload")
	var got, want []string
	for _, c := range s.Cells(t, s.table, testcluster.Scan{}) {
		c.Row = append([]byte{byte(crc32.ChecksumIEEE(c.Row) % 5)}, c.Row...)
		want = append(want, c.String())
	}
	for _, c := range s.Cells(t, target, testcluster.Scan{}) {
		got = append(got, c.String())
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) || s.Describe(t, target).Schema != s.Describe(t, s.table).Schema {
		t.Errorf("the copy has %d cells for %d, or other cells or another schema", len(got), len(want))
	}
	refusal, _ := s.command(t, "rekey", s.table, s.NewTable(t, []string{"d", "e"})).CombinedOutput()
	if !bytes.Contains(refusal, []byte("--allow versions")) {
		t.Errorf("a target with one version gave: %s", refusal)
	}
}

func (s *shop) join(t *testing.T) {
	customers, names := s.NewTable(t, []string{"d"}, []byte("c2")), map[string]string{}
	for i := range 40 {
		names[fmt.Sprint("c", i)] = fmt.Sprint("name", i*i)
		s.Write(t, customers, cell(fmt.Sprint("c", i), "name", fmt.Sprint("name", i*i)))
	}
	want, unknown := map[string]string{}, 0
	for row, order := range s.orders {
		if name, found := names[order["customer"]]; found {
			want[row+"/d:customer_name"] = name
		} else if order["customer"] != "" {
			unknown++
		}
	}
	if _, counters := s.run(t, "join", s.table, customers); !strings.Contains(counters, fmt.Sprintf("UNKNOWN_CUSTOMERS=%d\n", unknown)) {
		t.Errorf("want %d unknown customers:\n%s", unknown, counters)
	}
	s.want(t, s.table, testcluster.Scan{Columns: []testcluster.Column{{Family: "d", Qualifier: []byte("customer_name")}}}, want)
}

func (s *shop) deleteRange(t *testing.T) {
	want := slices.DeleteFunc(s.Cells(t, s.table, testcluster.Scan{}), func(c testcluster.Cell) bool {
		return string(c.Row) >= "o0500" && string(c.Row) < "o1500"
	})
	if count, _ := s.run(t, "deleterange", s.table, "o0500", `o150\x30`); count != "1000\n" {
		t.Errorf("it deleted %q rows, want 1000", count)
	}
	if got := s.Cells(t, s.table, testcluster.Scan{}); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%d cells are left, want %d", len(got), len(want))
	}
}
