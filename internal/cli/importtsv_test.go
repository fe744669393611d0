package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// textFiles writes pairs of a name and a content into a new folder, and returns its URL.
func textFiles(t *testing.T, pairs ...string) string {
	t.Helper()
	dir := t.TempDir()
	for pair := range slices.Chunk(pairs, 2) {
		if err := os.WriteFile(filepath.Join(dir, pair[0]), []byte(pair[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return "file://" + dir
}

// wantValues compares a table, as the Java client reads it, with row/qualifier=value texts.
func wantValues(t *testing.T, c *testcluster.Cluster, table string, want ...string) {
	t.Helper()
	var got []string
	for _, cell := range c.Cells(t, table, testcluster.Scan{}) {
		got = append(got, fmt.Sprintf("%s/%s=%s", cell.Row, cell.Qualifier, cell.Value))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the table holds %q, want %q", got, want)
	}
}

func wantPrivateFile(t *testing.T, name, want string) {
	t.Helper()
	got, err := os.ReadFile(name)
	if err != nil || string(got) != want {
		t.Fatalf("%s holds %q, %v; want %q", name, got, err, want)
	}
	if info, err := os.Stat(name); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%s: %v, %v; want mode 600", name, info.Mode(), err)
	}
}

// javaTSV has every kind of line that Java's parser tells apart.
const javaTSV = "\uFEFFfirst\tx\ty\tz\n" +
	"quotes\t\"open\t\"\"\t'=1\r\n" + "cr\t1\t2\t3\r" + "\x00\xFFbinary\t\xFE\t\x00\tü\n" +
	"empty\t\t\t\n" + "short\t1\n" + " spaces \t a\t \tb \n" + " \t \n" +
	"alone\n" + "\tno key\n" + "excess\t1\t2\t3\t4\n" + "trailing\t1\t2\t3\t\n" + "last\t1\t2\t3"

func TestImportTSVGivesJavasCellsLive(t *testing.T) {
	c := testcluster.Main(t)
	const ttl = "\x00\x00\x7F\x00\x00\x00\x00\x01"
	for name, run := range map[string]struct {
		text string
		keys []string
	}{
		"plain": {javaTSV + "\nshort\tagain\tlater", []string{"-Dimporttsv.columns=HBASE_ROW_KEY,e:z=long,d,d:a:b", "-Dimporttsv.timestamp=12345"}},
		"special columns": {
			"1,\"a,k,5," + ttl + ",x=>y\n" + ",b,k,6,\x00\x00\x00\x00\x00\x00\x00\x00,\n" + ",,none,6," + ttl + ",\n" +
				"1,2,time,soon," + ttl + ",\n" + "1,2,ttl,7,short,\n" + "1,2,cut,7," + ttl + "\n" + "1,2,far,4102444800000," + ttl + ",\n",
			[]string{
				"-Dimporttsv.columns=d:b,d:a,HBASE_ROW_KEY,HBASE_TS_KEY,HBASE_CELL_TTL,HBASE_ATTRIBUTES_KEY",
				"-Dimporttsv.separator=,", "-Dimporttsv.skip.empty.columns=true",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			input := textFiles(t, "input.csv", run.text)
			families := []string{"d", "e"}
			java, ours := c.NewTable(t, families), c.NewTable(t, families, []byte("k"))
			want := c.RunTool(t, "ImportTsv", append(slices.Clone(run.keys), java, input)...).Counter("Bad Lines")
			t.Chdir(t.TempDir())
			o := hbmr(t, c, slices.Concat([]string{"ImportTsv"}, run.keys, []string{ours, input})...).want(t, exitRejected)
			wantSameCells(t, c, java, testcluster.Scan{Raw: true}, c, ours)
			if o.counter("Bad Lines") != want {
				t.Errorf("Java has %d bad lines, and we have %s", want, o)
			}
		})
	}
}

func TestImportTSVGivesJavasCellsInBulk(t *testing.T) {
	c := testcluster.Main(t)
	input := textFiles(t, "input", javaTSV)
	keys := []string{"-Dimporttsv.columns=HBASE_ROW_KEY,e:z,d,d:a", "-Dimporttsv.timestamp=12345", "-Dimporttsv.skip.bad.lines=true"}
	java, written, loaded := c.TableName(t, ""), c.TableName(t, ""), c.TableName(t, "")
	output := func(table string) string { return c.HDFS + "/tmp/importtsv-" + table }
	line := func(table string) []string {
		return append(slices.Clone(keys), "-Dimporttsv.bulk.output="+output(table), table, input)
	}
	const load = "org.apache.hadoop.hbase.tool.BulkLoadHFilesTool"
	c.RunTool(t, "ImportTsv", line(java)...)
	c.RunTool(t, load, output(java), java)

	rejects := func() string { return "--rejects=" + filepath.Join(t.TempDir(), "bad") }
	hbmr(t, c, append([]string{"importtsv", rejects()}, line(written)...)...).want(t, 0, "4 of 13 lines are bad")
	wantValues(t, c, written)
	c.RunTool(t, load, output(written), written)
	wantSameCells(t, c, java, testcluster.Scan{}, c, written)

	hbmr(t, c, slices.Concat([]string{"importtsv", rejects(), "--bulkload"}, keys, []string{loaded, input})...).want(t, 0)
	wantSameCells(t, c, java, testcluster.Scan{}, c, loaded)
}

func TestImportTSVLastLineWins(t *testing.T) {
	c := testcluster.Main(t)
	const keys, rounds = 50, 40
	var files, want []string
	for file := range 3 {
		text := "id,v\n"
		for i := range keys * rounds {
			text += fmt.Sprintf("%02d,\"%d\n%d\"\n", i%keys, file, i/keys)
		}
		files = append(files, fmt.Sprint(file, ".csv"), text)
	}
	for key := range keys {
		want = append(want, fmt.Sprintf("%02d/v=2\n%d", key, rounds-1))
	}
	input, table := textFiles(t, files...), c.NewTable(t, []string{"d"}, []byte("25"))
	// Each run's cells are newer than the last's, and so hide them.
	for i, flags := range [][]string{{"-p1"}, {"-p8", "--split-size=1000"}, {"-p3", "--split-size=777", "--bulkload"}} {
		hbmr(t, c, append([]string{"importtsv", table, input, "--family=d", fmt.Sprint("--timestamp=", i)}, flags...)...).want(t, 0)
		wantValues(t, c, table, want...)
		if got := c.Digest(t, table, testcluster.Scan{MinTime: int64(i)}); got.Cells != keys {
			t.Errorf("%v wrote %d cells", flags, got.Cells)
		}
	}
}

func TestImportTSVRejectsLoadAgain(t *testing.T) {
	c := testcluster.Main(t)
	table := c.TableName(t, "texts")
	input := textFiles(t,
		"1.csv", "Users\r\nid;name;age\r\nk1;\"A\r\nB\";1\r\nk2;\"C;D\";two\r\nk3;E;3\r\nk4;F;four",
		"2.csv", "age,name,id\nfive,G,k5\n")
	t.Chdir(t.TempDir())
	load := func(args ...string) outcome {
		return hbmr(t, c, append([]string{"importtsv", table, "--header", "--columns=d:name,d:age=short", "--split-size=10"}, args...)...)
	}

	load(input, "--max-errors=2").want(t, exitFailed, "than the 2 that --max-errors allows")
	load(input, "-Dimporttsv.skip.bad.lines=false", "-p1").want(t, exitFailed, "1.csv, line 5: column d:age: 'two'")
	load(input, "-Dcreate.table=no").want(t, exitFailed, table)
	o := load(input, "--dry-run", "--timestamp=2024-01-31").want(t, exitRejected, "1.csv, line 7: ", "3 of 5 lines are bad")
	if want := "k1\n  d:age @ 2024-01-31T00:00:00.000Z = \\x00\\x01\n  d:name @ 2024-01-31T00:00:00.000Z = A\\x0D\\x0AB\nk3\n"; !strings.HasPrefix(o.stdout, want) {
		t.Errorf("want the preview %q, got %s", want, o)
	}
	if left, _ := os.ReadDir("."); c.Exists(t, table) || len(left) > 0 {
		t.Fatalf("runs that load nothing left a table or the files %v", left)
	}

	var summary struct{ Result importTSVResult }
	o = load(input, "--json").want(t, exitRejected)
	if err := json.Unmarshal([]byte(o.stdout), &summary); err != nil || len(summary.Result.Rejects) != 2 {
		t.Fatalf("want a rejects file for each header, got %s", o)
	}
	rejects := summary.Result.Rejects
	texts := []string{"id;name;age\r\nk2;\"C;D\";two\r\nk4;F;four\n", "age,name,id\nfive,G,k5\n"}
	reason := func(place, value string) string {
		return input + place + ": column d:age: '" + value + "' is not a valid short: write digits alone, " +
			"with no point, exponent or thousands separator, or use another type\n"
	}
	wantPrivateFile(t, summary.Result.Reasons, reason("/1.csv, line 5", "two")+reason("/1.csv, line 7", "four")+reason("/2.csv, line 2", "five"))
	load(input, "--rejects", rejects[0]).want(t, exitFailed, "exists already")
	load("file://"+rejects[0]).want(t, exitFailed, "no line of the input fits")
	for i, name := range rejects {
		wantPrivateFile(t, name, texts[i])
		if err := os.WriteFile(name, []byte(strings.NewReplacer("two", "2", "four", "4", "five", "5").Replace(texts[i])), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	load("file://"+rejects[0], "file://"+rejects[1], "--rejects=none.csv").want(t, 0)
	if _, err := os.Stat("none.csv"); err == nil {
		t.Error("a rejects file was made for no rejects")
	}
	wantValues(t, c, table, "k1/age=\x00\x01", "k1/name=A\r\nB", "k2/age=\x00\x02", "k2/name=C;D", "k3/age=\x00\x03", "k3/name=E",
		"k4/age=\x00\x04", "k4/name=F", "k5/age=\x00\x05", "k5/name=G")
}

func TestImportTSVPreviewTakesNoLabelForATTL(t *testing.T) {
	c := testcluster.Main(t)
	o := hbmrWithInput(t, c, "k1\ta\t5000\tsecret\nk2\tb\t\tsecret\n", "importtsv", c.TableName(t, "texts"), "-", "--dry-run",
		"--columns=HBASE_ROW_KEY,d:v,HBASE_CELL_TTL,HBASE_CELL_VISIBILITY", "--timestamp=2024-01-31", "--allow=labels").want(t, 0)
	if want := "k1\n  d:v @ 2024-01-31T00:00:00.000Z, TTL 5000 ms = a\nk2\n  d:v @ 2024-01-31T00:00:00.000Z = b\n"; !strings.HasPrefix(o.stdout, want) {
		t.Errorf("want the preview %q, got %s", want, o)
	}
}

func TestImportTSVFromStandardInput(t *testing.T) {
	c := testcluster.Main(t)
	table := c.NewTable(t, []string{"d"})
	const text = "id|n|when|HBASE_CELL_TTL\nabc|1|01/02/2100|86400000\nhuge|2|5|\n"
	args := []string{
		"importtsv", table, "-", "--header", "--columns=d:id,HBASE_TS_KEY,HBASE_CELL_TTL", "--key={md5(id):2}|{n:short}",
		"-Dhbase.client.keyvalue.maxsize=31", "--rejects", filepath.Join(t.TempDir(), "bad.csv"),
	}
	hbmrWithInput(t, c, text, args...).want(t, exitFailed, "standard input, line 2", "--date-order")
	hbmrWithInput(t, c, text, append(args, "--date-order=dmy")...).want(t, exitRejected, "line 3: column d:id: the cell has 32 bytes")
	got := c.Cells(t, table, testcluster.Scan{})
	if len(got) != 1 || string(got[0].Row) != "90|\x00\x01" || got[0].Timestamp != 4105123200000 || got[0].TTL != 86400000 {
		t.Errorf("the table holds %v", got)
	}
}

func TestImportTSVReadsAnExportFromHDFS(t *testing.T) {
	c := testcluster.Main(t)
	from, to := c.NewTable(t, []string{"d"}, []byte("k")), c.NewTable(t, []string{"d"})
	hbmrWithInput(t, c, "id,s,n\n=a,'=1,-5\nb,\"\",\nm,\"x,\"\"\ny\",7\n", "importtsv", from, "-", "--family=d", "--columns=d:n=long", "--timestamp=1").want(t, 0)
	folder := c.HDFS + "/tmp/importtsv-" + from
	hbmr(t, c, "export", from, folder, "--format=csv", "--compress=gzip", "--columns=HBASE_ROW_KEY,d:s,d:n=long,d:absent").want(t, 0)
	hbmr(t, c, "importtsv", to, folder, "--header", "--timestamp=1").want(t, 0)
	wantSameCells(t, c, from, testcluster.Scan{}, c, to)
}

// longText writes numbered lines of about 100 bytes, and returns their file's URL.
func longText(t *testing.T, lines int, format string) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "long.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	out := bufio.NewWriter(file)
	fmt.Fprintln(out, "first\t1")
	for i := range uint64(lines) {
		fmt.Fprintf(out, format, i*0x9E3779B97F4A7C15, i)
	}
	if out.Flush() != nil || file.Close() != nil {
		t.Fatal("cannot write", file.Name())
	}
	return "file://" + file.Name()
}

func TestImportTSVStaysWithinItsMemory(t *testing.T) {
	c := testcluster.Main(t)
	const lines, memory, allowance = 1_700_000, 16 << 20, 128 << 20
	table := c.TableName(t, "")
	args := []string{"importtsv", table, "--columns=HBASE_ROW_KEY,d:v", "--bulkload", fmt.Sprint("--memory=", memory)}

	o := hbmrProcess(t, c, append(args, longText(t, lines, "%016x\t%082d\n"))...).want(t, 0)
	if got := c.Digest(t, table, testcluster.Scan{}); got.Rows != lines+1 || o.peakRSS > memory+allowance {
		t.Errorf("loaded %d rows with a peak of %d MiB", got.Rows, o.peakRSS>>20)
	}
	if regions := c.Regions(t, table); len(regions) < 2 {
		t.Errorf("the new table has %d region", len(regions))
	}

	args = append(args, longText(t, lines, "%016x %082d\n"), "--rejects", filepath.Join(t.TempDir(), "bad"))
	if o := hbmrProcess(t, c, args...).want(t, exitRejected); o.counter("Bad Lines") != lines || o.peakRSS > memory+allowance {
		t.Errorf("with a peak of %d MiB: %s", o.peakRSS>>20, o)
	}
}

func TestImportTSVUsage(t *testing.T) {
	const columns = "--columns=HBASE_ROW_KEY,d:a"
	for want, args := range map[string][]string{
		"nothing names the columns":           {},
		"have no row key":                     {"--columns=d:a"},
		"make no cells":                       {"--columns=HBASE_ROW_KEY,HBASE_TS_KEY"},
		"cannot run the Java class my.Mapper": {columns, "-Dimporttsv.mapper.class=my.Mapper"},
		"-Dimporttsv.delimiter is not a key":  {columns, "-Dimporttsv.delimiter=,"},
		"write one ASCII character":           {columns, "--separator=::"},
		"write csv or tsv":                    {columns, "--format=xml"},
		"is out of range":                     {columns, "-Dimporttsv.timestamp=-1"},
		"give - alone":                        {columns, "-"},
		"takes a local file":                  {columns, "--rejects=hdfs://localhost/bad"},
	} {
		hbmr(t, nil, append([]string{"importtsv", "t", "./input"}, args...)...).want(t, exitUsage, want)
	}
}
