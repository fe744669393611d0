package cli

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/internal/testcluster"
	"github.com/hbmr/hbmr/internal/visibility"
	"github.com/hbmr/hbmr/mapreduce"
)

// labelledHistory is a table's writes: row, qualifier, timestamp, type, expression and the reader in its ACL.
func labelledHistory() [][]string {
	const top = `"top \"x\""`
	return [][]string{
		{"acl", "q", "1", "Put", "", "carol"}, {"acl", "r", "1", "Put", "", ""}, {"acl", "s", "1", "Put", "a", "carol"},
		// A marker hides only the cells that have its labels, in any order.
		{"column", "q", "1", "Put", "a|b", ""}, {"column", "q", "2", "Put", "b", ""}, {"column", "q", "3", "Put", "", ""},
		{"column", "q", "4", "DeleteColumn", "b|a", ""},
		{"family", "q", "1", "Put", "a&c", ""}, {"family", "r", "1", "Put", "b", ""}, {"family", "s", "1", "Put", "", ""}, {"family", "t", "1", "Put", "a", ""},
		{"family", "", "5", "DeleteFamily", "c&a", ""}, {"family", "", "5", "DeleteFamily", "b", ""}, {"family", "", "4", "DeleteFamily", "", ""},
		{"mixed", "a", "1", "Put", "a", ""}, {"mixed", "b", "1", "Put", "b", ""}, {"mixed", "c", "1", "Put", "", ""},
		{"mixed", "d", "1", "Put", "(a&!b)|(b&" + top + ")", ""}, {"mixed", "e", "1", "Put", "!a", ""}, {"mixed", "f", "1", "Put", "c", ""},
		{"second", "a", "1", "Put", "b", ""}, {"second", "b", "1", "Put", "a", ""},
		{"version", "q", "1", "Put", "a", ""}, {"version", "q", "2", "Put", "a", ""}, {"version", "q", "2", "Delete", "a", ""}, {"version", "q", "1", "Delete", "b", ""},
	}
}

// labelledViews is what each user sees of that history.
func labelledViews() map[string]string {
	return map[string]string{
		"alice": "acl:q@1 acl:r@1 acl:s@1 column:q@3 family:t@1 mixed:a@1 mixed:c@1 mixed:d@1 second:b@1 version:q@1",
		"bob":   "acl:q@1 acl:r@1 column:q@3 column:q@2 mixed:b@1 mixed:c@1 mixed:d@1 mixed:e@1 second:a@1",
		"carol": "acl:q@1",
	}
}

// randomExpressions returns some that HBase gets right.
func randomExpressions(count int) (expressions []string) {
	random := rand.New(rand.NewPCG(1, 2))
	var draw func(depth int) string
	draw = func(depth int) string {
		text := []string{"a", "b", "c", `"top \"x\""`}[random.IntN(4)]
		if depth > 0 && random.IntN(3) > 0 {
			text = draw(depth - 1)
			for range 1 + random.IntN(2) {
				text += []string{"&", "|", " | "}[random.IntN(3)] + draw(depth-1)
			}
			text = "(" + text + ")"
		}
		return []string{"!", "", "", "", ""}[random.IntN(5)] + text
	}
	for expressions = []string{"!(a|!b|c)", "!(a&b)", "!(!a)", "a|b&c", "a&a"}; len(expressions) < count; {
		text := draw(3)
		if _, err := visibility.Parse(text); err == nil {
			expressions = append(expressions, text)
		}
	}
	return expressions
}

// cellSecurityLab has two clusters that number the same labels differently, and
// one that has only grants. Of the ordinary users, alice and bob have labels and
// may read, carol has only cell ACLs, and mover has the label "system".
type cellSecurityLab struct {
	from, to, granting *guarded
	expressions        []string
	// copies are the tables of the second cluster that must show every user the history.
	copies []string
}

func TestCellSecurity(t *testing.T) {
	both := accessController + "," + visibilityController
	clusters := startGuarded(t, both, both, accessController)
	l := &cellSecurityLab{from: clusters[0], to: clusters[1], granting: clusters[2], expressions: randomExpressions(150)}
	l.setUp(t)
	t.Run("copies", l.copy)
	t.Run("exports", l.exportAndImport)
	t.Run("verify", l.verify)
	t.Run("hashes", l.hash)
	t.Run("walplayer", l.replay)
	t.Run("refusals", l.refusals)
	t.Run("authorizations", l.authorizations)
	t.Run("importtsv", l.importText)
	t.Run("grants alone", l.grantsAlone)

	users := []string{"alice", "bob", "carol"}
	for _, user := range users {
		l.from.add("view", user, "history")
		for _, table := range l.copies {
			l.to.add("view", user, table)
		}
	}
	views := runScripts(t, l.from, l.to)
	for u, user := range users {
		if want := labelledViews()[user]; views[0][u] != want {
			t.Errorf("the source shows %s\n%s, not\n%s", user, views[0][u], want)
		}
		for i, table := range l.copies {
			if got := views[1][u*len(l.copies)+i]; got != views[0][u] {
				t.Errorf("%s shows %s\n%s, and the source\n%s", table, user, got, views[0][u])
			}
		}
	}
}

func (l *cellSecurityLab) setUp(t *testing.T) {
	// Before there are labels, none can hide a cell.
	l.to.add("create", "foreign")
	runScripts(t, l.to)
	hbmr(t, l.to.Cluster, "export", "foreign", "-").want(t, 0)

	l.from.add("labels", "a", "b", "c", `top "x"`)
	l.to.add("labels", `top "x"`, "c", "only there", "b", "a")
	for _, g := range []*guarded{l.from, l.to} {
		g.add("auths", "alice", "a")
		g.add("auths", "bob", "b", `top "x"`)
		g.add("grant", "alice", "R", "@default")
		g.add("grant", "bob", "R", "@default")
		g.add("grant", "mover", "RW", "@default")
	}
	l.from.add("auths", "mover", "system")
	l.from.add("grant", "alice", "R", "hbase:labels") // which shows her no label
	l.from.add("grant", "mover", "R", "hbase:labels")
	l.from.add("create", "history", "back", "replayed", "replayed_bulk", "synced")
	l.to.add("create", "native", "expressions", "moved", "unnamed", "text", "text_bulk", "text_user", "text_bad", "mended")
	l.granting.add("create", "plain", "target")

	for _, markers := range []bool{false, true} {
		for _, write := range labelledHistory() {
			if isPut := write[3] == "Put"; isPut != markers {
				l.from.add(append([]string{"write", "history"}, write...)...)
				l.to.add(append([]string{"write", "native"}, write...)...)
			}
		}
		l.from.add("flush", "history") // a flush with the markers would drop what they hide
	}
	// This cell's number on the target is that of its right label on the source.
	l.to.add("write", "mended", "mixed", "a", "1", "Put", `"top \"x\""`, "")
	l.to.add("write", "mended", "extra", "q", "1", "Put", `b&"only there"`, "")
	l.from.add("snapshot", "history", "taken")
	l.from.add("view", "mover", "hbase:labels")
	for i, expression := range l.expressions {
		l.to.add("write", "expressions", fmt.Sprint(i), "q", "1", "Put", expression, "")
	}
	l.to.add("write", "foreign", "row", "q", "1", "Put", `"only there"`, "")
	l.granting.add("write", "plain", "row", "q", "1", "Put", "", "")
	l.granting.add("write", "plain", "shared", "q", "1", "Put", "", "carol")
	l.granting.add("grant", "reader", "R", "plain")
	l.granting.add("grant", "reader", "RW", "target")
	l.granting.add("grant", "narrow", "R", "plain", "d")
	l.granting.add("view", "reader", "target")
	l.granting.add("view", "narrow", "plain")
	runScripts(t, l.from, l.to, l.granting)
}

// wantCopy expects the very bytes that the second cluster stored for the same writes.
func (l *cellSecurityLab) wantCopy(t *testing.T, table string) {
	t.Helper()
	wantSameVisible(t, l.to.Cluster, "native", l.to.Cluster, table)
	l.copies = append(l.copies, table)
}

func (l *cellSecurityLab) copy(t *testing.T) {
	for table, args := range map[string][]string{
		"live":     {"history"},
		"bulk":     {"history", "--bulkload"},
		"direct":   {"history", "--direct"},
		"raw":      {"history", "--direct", "--all.cells"},
		"raw_bulk": {"taken", "--snapshot", "--all.cells", "--bulkload"},
	} {
		hbmr(t, l.from.Cluster, append([]string{"copytable", "--peer.conf", l.to.ConfDir, "--new.name", table, "--verify"}, args...)...).want(t, 0)
		l.wantCopy(t, table)
	}

	// On the target, this user may neither send such tags nor read the labels.
	l.from.as(t, "mover", "copytable", "history", "--peer.conf", l.to.ConfDir, "--new.name", "moved", "--allow", "versions,ttl,encryption").want(t, 0)
	l.wantCopy(t, "moved")

	hbmr(t, l.from.Cluster, "copytable", "history", "--new.name", "beside").want(t, 0)
	wantSameVisible(t, l.from.Cluster, "history", l.from.Cluster, "beside")
}

func (l *cellSecurityLab) exportAndImport(t *testing.T) {
	hbmr(t, l.from.Cluster, "export", "history", "-", "--format", "csv", "--columns", "HBASE_ROW_KEY,d:a").want(t, 1, "--allow labels")
	for format, args := range map[string][2][]string{
		"seq":     {},
		"jsonl":   {{"--direct", "--all.cells"}, {"--bulkload"}},
		"parquet": {{"--direct", "--all.cells"}, {"--verify"}},
	} {
		dir := filepath.Join(t.TempDir(), "export")
		hbmr(t, l.from.Cluster, append([]string{"export", "history", dir, "--format", format}, args[0]...)...).want(t, 0)
		hbmr(t, l.to.Cluster, append([]string{"import", format, dir}, args[1]...)...).want(t, 0)
		l.wantCopy(t, format)

		// Without the manifest, as in Java's exports, nothing names the labels.
		must(t, os.Remove(filepath.Join(dir, "_manifest.json")))
		switch format {
		case "seq":
			hbmr(t, l.to.Cluster, "import", "unnamed", dir).want(t, 1, "without names", "--allow labels")
			wantNoCells(t, l.to.Cluster, "unnamed")
		case "jsonl": // unordered input goes through the sort, with its markers of equal keys
			hbmr(t, l.from.Cluster, "import", "back", dir, "--allow", "labels").want(t, 0)
			wantSameVisible(t, l.from.Cluster, "history", l.from.Cluster, "back")
		}
	}
}

func (l *cellSecurityLab) verify(t *testing.T) {
	verify := func(table string, more ...string) []string {
		return append([]string{"verify", "history", table, "--peer.conf", l.to.ConfDir, "--recheck-delay=0s"}, more...)
	}
	hbmr(t, l.from.Cluster, verify("native")...).want(t, 0)
	l.from.as(t, "alice", verify("native")...).want(t, 1, "--allow hidden")
	hbmr(t, l.from.Cluster, verify("mended", "--prefix", "mixed", "--filter", "QualifierFilter(=,'binary:a')")...).want(t, 4)
	hbmr(t, l.from.Cluster, verify("mended", "--repair", "--delete")...).want(t, 0)
	l.wantCopy(t, "mended")

	dir := filepath.Join(t.TempDir(), "export")
	hbmr(t, l.from.Cluster, "export", "history", dir, "--direct", "--all.cells").want(t, 0)
	verifyNow(t, l.from.Cluster, "taken", "native", "--snapshot", "--peer.conf", l.to.ConfDir).wantRows(t, 0)
	verifyNow(t, l.from.Cluster, dir, "native", "--export", "--peer.conf", l.to.ConfDir).wantRows(t, 0)
	hbmr(t, l.to.Cluster, "import", "checked", dir, "--verify").wantRows(t, 0)
	hbmr(t, l.from.Cluster, "copytable", "history", "--peer.conf", l.to.ConfDir, "--new.name", "checked", "--verify", "--bulkload").wantRows(t, 0)
}

func (l *cellSecurityLab) hash(t *testing.T) {
	hashes := filepath.Join(t.TempDir(), "hashes")
	l.from.as(t, "alice", "hashtable", "history", hashes).want(t, 1, "--allow hidden")
	l.from.as(t, "alice", "hashtable", "history", hashes, "--allow", "hidden").want(t, 0)
	sync := []string{"synctable", hashes, "history", "synced", "--dry-run"}
	l.from.as(t, "alice", sync...).want(t, 1, "--allow hidden")
	l.from.as(t, "alice", "verifyrep", "--peerTableName=synced", l.from.Key, "history").want(t, 1, "--allow hidden")
	l.from.as(t, "alice", "verifyrep", "--peerTableName=synced", l.from.Key, "history", "--allow", "hidden").want(t, 4, "BADROWS=6")

	// Her hashes lack cells, which must not keep those from a user who sees all.
	hbmr(t, l.from.Cluster, "synctable", hashes, "history", "synced").want(t, 0)
	hbmr(t, l.from.Cluster, "verify", "history", "synced", "--versions", "1").want(t, 0)
}

func (l *cellSecurityLab) replay(t *testing.T) {
	root, err := conf.Load(l.from.ConfDir)
	must(t, err)
	logs := root.Get("hbase.rootdir", "") + "/WALs"
	hbmr(t, l.from.Cluster, "walplayer", logs, "history", "replayed").want(t, 1, "visibility labels", "--allow labels")
	l.from.as(t, "mover", "walplayer", logs, "history", "replayed", "--allow", "labels").want(t, 1, "--allow ordering")
	wantNoCells(t, l.from.Cluster, "replayed")
	for table, way := range map[string]string{"replayed": "--bulkload=false", "replayed_bulk": "--bulkload"} {
		hbmr(t, l.from.Cluster, "walplayer", logs, "history", table, "--allow", "labels", way).want(t, 0)
		wantSameVisible(t, l.from.Cluster, "history", l.from.Cluster, table)
	}
}

func wantNoCells(t *testing.T, c *testcluster.Cluster, table string) {
	t.Helper()
	if cells := c.Cells(t, table, testcluster.Scan{}); len(cells) > 0 {
		t.Errorf("a refused job wrote %v", cells)
	}
}

func (l *cellSecurityLab) refusals(t *testing.T) {
	open := testcluster.Peer(t)
	refused := open.TableName(t, "")
	copyTo := func(from *guarded, table string, to *testcluster.Cluster, more ...string) outcome {
		return hbmr(t, from.Cluster, append([]string{"copytable", table, "--peer.conf", to.ConfDir, "--new.name", refused}, more...)...)
	}
	copyTo(l.from, "history", open).want(t, 1, "does not enforce", "--allow labels")
	copyTo(l.from, "history", l.granting.Cluster).want(t, 1, "does not enforce", "--allow labels")
	copyTo(l.to, "foreign", l.from.Cluster).want(t, 1, `["only there"]`, "add_labels")
	copyTo(l.from, "history", l.to.Cluster, "--all.cells").want(t, 1, "--direct", "--allow hidden")
	copyTo(l.from, "history", l.to.Cluster, "--filter", "KeyOnlyFilter()").want(t, 1, "KeyOnlyFilter", "--allow labels")
	l.from.as(t, "alice", "copytable", "history", "--new.name", refused).want(t, 1, "may hide cells", "--allow hidden")

	raw := []string{"export", "history", "-", "--format", "jsonl", "--all.cells", "--prefix", "column"}
	live, direct := hbmr(t, l.from.Cluster, append(raw, "--allow", "hidden")...), hbmr(t, l.from.Cluster, append(raw, "--direct")...)
	if strings.Count(live.stdout, "\n") != 3 || strings.Count(direct.stdout, "\n") != 4 {
		t.Errorf("want a server to leave out one of four cells, got %s and %s", live, direct)
	}

	dir := filepath.Join(t.TempDir(), "acl")
	hbmr(t, l.granting.Cluster, "export", "plain", dir).want(t, 0)
	hbmr(t, open, "import", refused, dir).want(t, 1, "cell ACL", "--allow labels")
	dir = filepath.Join(t.TempDir(), "partial")
	l.from.as(t, "alice", "export", "history", dir).want(t, 1, "may hide cells", "--allow hidden")
	l.from.as(t, "alice", "export", "history", dir, "--allow", "hidden,encryption").want(t, 0)
	if manifest, err := os.ReadFile(filepath.Join(dir, "_manifest.json")); err != nil || !bytes.Contains(manifest, []byte(`"partial": true`)) {
		t.Errorf("%v: %s", err, manifest)
	}
	hbmr(t, l.to.Cluster, "import", refused, dir).want(t, 1, "without names")
	for _, c := range []*testcluster.Cluster{open, l.from.Cluster, l.to.Cluster, l.granting.Cluster} {
		if c.Exists(t, refused) {
			t.Errorf("a refused job created a table on %s", c.Key)
		}
	}

	// No flag writes a cell whose label is missing, and an export knows which labels it needs.
	copyTo(l.to, "foreign", l.from.Cluster, "--allow", "labels").want(t, 1, `no visibility label "only there"`)
	wantNoCells(t, l.from.Cluster, refused)
	dir = filepath.Join(t.TempDir(), "native")
	hbmr(t, l.to.Cluster, "export", "native", dir).want(t, 0)
	hbmr(t, l.from.Cluster, "import", refused, dir).want(t, 0)
	wantSameVisible(t, l.from.Cluster, "history", l.from.Cluster, refused)

	copyTo(l.granting, "plain", open).want(t, 1, "cell ACL", "--allow labels")
	copyTo(l.granting, "plain", open, "--allow", "labels").want(t, 0)
}

func (l *cellSecurityLab) authorizations(t *testing.T) {
	export := []string{"export", "history", "-", "--format", "jsonl", "--allow", "encryption"}
	want := l.from.as(t, "alice", append(export, "--allow", "hidden,encryption")...).want(t, 0).stdout
	if cells := strings.Count(want, "\n"); cells != len(strings.Fields(labelledViews()["alice"])) {
		t.Fatalf("alice exports %s", want)
	}
	for name, o := range map[string]outcome{
		"alice":     l.from.as(t, "alice", append(export, "--authorizations", "a")...),
		"superuser": hbmr(t, l.from.Cluster, append(export, "--authorizations", "a")...),
		"Java's":    hbmr(t, l.from.Cluster, append(export, "-Dhbase.export.visibility.labels=a")...),
		"direct":    hbmr(t, l.from.Cluster, append(export, "--authorizations", "a", "--direct")...),
	} {
		if o.want(t, 0).stdout != want {
			t.Errorf("%s: got %s, want %s", name, o.stdout, want)
		}
	}
	hbmr(t, l.from.Cluster, append(export, "--authorizations", "typo")...).want(t, 1, `no visibility label "typo"`)

	// The first cell of the row "second" is hidden from alice.
	for _, o := range []outcome{
		l.from.as(t, "alice", "rowcounter", "history"),
		hbmr(t, l.from.Cluster, "rowcounter", "history", "--authorizations", "a"),
		hbmr(t, l.from.Cluster, "rowcounter", "taken", "--snapshot", "--authorizations", "a"),
	} {
		if o.want(t, 0).stdout != "6\n" {
			t.Errorf("want 6 rows, got %s", o)
		}
	}
}

func (l *cellSecurityLab) importText(t *testing.T) {
	var text strings.Builder
	for i, expression := range l.expressions {
		fmt.Fprintf(&text, "%d\tv\t%s\n", i, expression)
	}
	dir := t.TempDir()
	load := func(table, text string, more ...string) []string {
		file := filepath.Join(t.TempDir(), "in.tsv")
		must(t, os.WriteFile(file, []byte(text), 0o600))
		return slices.Concat([]string{"importtsv", "-Dimporttsv.columns=HBASE_ROW_KEY,d:q,HBASE_CELL_VISIBILITY", "-Dimporttsv.timestamp=1", table, file}, more)
	}
	hbmr(t, l.to.Cluster, load("text", text.String())...).want(t, 0)
	hbmr(t, l.to.Cluster, load("text_bulk", text.String(), "--bulkload")...).want(t, 0)
	l.to.as(t, "mover", load("text_user", text.String())...).want(t, 0)
	for _, table := range []string{"text", "text_bulk", "text_user"} {
		wantSameVisible(t, l.to.Cluster, "expressions", l.to.Cluster, table)
	}

	const bad = "good\tv\ta\nunknown\tv\tnope\nmalformed\tv\ta&\nempty\tv\t\n"
	o := hbmr(t, l.to.Cluster, load("text_bad", bad, "--rejects", filepath.Join(dir, "rejects"))...).want(t, 3, `no visibility label "nope"`)
	if cells := l.to.Cells(t, "text_bad", testcluster.Scan{}); len(cells) != 1 || o.counter("Bad Lines") != 3 {
		t.Errorf("%s stored %v", o, cells)
	}
	hbmr(t, l.granting.Cluster, load("target", bad)...).want(t, 1, "does not enforce", "--allow labels")
	wantNoCells(t, l.granting.Cluster, "target")
}

// A user with READ alone may not even describe the table.
func (l *cellSecurityLab) grantsAlone(t *testing.T) {
	g := l.granting
	if o := g.as(t, "reader", "export", "plain", filepath.Join(t.TempDir(), "out"), "--allow", "encryption").want(t, 0); o.counter(mapreduce.CellsRead) != 2 {
		t.Errorf("want 2 cells, got %s", o)
	}
	g.as(t, "reader", "copytable", "plain", "--new.name", "target", "--allow", "versions,ttl,encryption").want(t, 0)
	wantSameVisible(t, g.Cluster, "plain", g.Cluster, "target")

	for _, user := range []string{"narrow", "carol"} {
		g.as(t, user, "export", "plain", "-").want(t, 1, "no READ grant on all of plain", "--allow hidden")
	}
	g.as(t, "narrow", "export", "plain", "-", "--families", "d", "--allow", "encryption").want(t, 0)
}
