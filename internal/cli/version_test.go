package cli

import (
	"runtime"
	"strings"
	"testing"
)

func TestVersionNeedsNoConfiguration(t *testing.T) {
	t.Setenv("HBASE_CONF_DIR", t.TempDir()+"/absent")
	line := hbmr(t, nil, "version").want(t, 0).stdout
	if !strings.HasPrefix(line, "hbmr version ") || !strings.Contains(line, ", commit ") || line != hbmr(t, nil, "--version").want(t, 0).stdout {
		t.Errorf("got %q", line)
	}
	if o := hbmr(t, nil, "version", "--json").want(t, 0); !strings.Contains(o.stdout, `"go":"`+runtime.Version()) {
		t.Errorf("got %s", o)
	}
}
