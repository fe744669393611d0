package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// completions ends with cobra's directive: :0 has the shell offer files, and :4 does not.
func completions(t *testing.T, words ...string) []string {
	t.Helper()
	o := hbmr(t, nil, append([]string{"__completeNoDesc"}, words...)...).want(t, 0)
	if strings.Count(o.stderr, "\n") != 1 { // cobra's line about the directive, which the shell drops
		t.Errorf("%q is not quiet: %s", words, o)
	}
	return strings.Fields(o.stdout)
}

func TestTableNamesAreCompleted(t *testing.T) {
	c := testcluster.Peer(t)
	table := c.NewTable(t, []string{"d"})
	for line, isTable := range map[string]bool{
		"rowcounter": true, "copytable a --new.name": true, "verify a": true, "completebulkload d": true, "synctable d a": true,
		"doctor": true, "exportsnapshot --table": true, "walplayer d": true, "verify --snapshot a": true,
		"export a": false, "completebulkload": false, "rowcounter --snapshot": false, "verify --export": false, "rowcounter a": false,
	} {
		command, rest, _ := strings.Cut(line, " ")
		got := completions(t, slices.Concat([]string{command, "--conf", c.ConfDir}, strings.Fields(rest), []string{table[:len(table)-1]})...)
		if slices.Contains(got, table) != isTable {
			t.Errorf("after %q: got %q", line, got)
		}
	}
}

func TestCompletionGivesUpQuickly(t *testing.T) {
	closed := silentServer(t)
	_ = closed.Close()
	for _, address := range []string{closed.Addr().String(), silentServer(t).Addr().String()} {
		began := time.Now()
		if got := completions(t, "rowcounter", "--zk", address, ""); !slices.Equal(got, []string{":4"}) || time.Since(began) > 3*completionPatience {
			t.Errorf("got %q after %s", got, time.Since(began))
		}
	}
}
