package yarn

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestNoMessagePassesForAnOrder(t *testing.T) {
	var out strings.Builder
	fmt.Fprint(Reporter{&out}, "reporter:counter:a,b,1\r\nreporter:counter:a,b,2\n")
	const text = "reporter:counter:a,b,1 reporter:counter:a,b,2\n"
	if got := out.String(); got != " "+text+"reporter:status:"+text {
		t.Errorf("got %q", got)
	}
}

func TestATaskEndsWithItsParent(t *testing.T) {
	if started := os.Getenv("HBMR_TEST_TASK"); started != "" {
		limit, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		ctx, stop := WhileWanted(limit)
		defer stop()
		if err := os.WriteFile(started, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		<-ctx.Done()
		fmt.Println(context.Cause(ctx))
		return
	}
	parent := exec.CommandContext(t.Context(), "sh", "-c", `"$@" & until [ -e "$HBMR_TEST_TASK" ]; do sleep 0.05; done`, "sh", os.Args[0], "-test.run="+t.Name())
	parent.Env = append(os.Environ(), "HBMR_TEST_TASK="+t.TempDir()+"/started")
	if output, err := parent.Output(); err != nil || !strings.Contains(string(output), "JVM is gone") {
		t.Errorf("got %v: %s", err, output)
	}
}
