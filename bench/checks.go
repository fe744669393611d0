package main

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/hbmr/hbmr/internal/testcluster"
)

// check says what is wrong with a run that succeeded.
type check func(context.Context, *lab, testcluster.Result, side) error

// counted wants the number of lines that the table was made from.
func counted(t table) check {
	return func(_ context.Context, _ *lab, run testcluster.Result, _ side) error {
		if got := run.Counter("ROWS"); got != int64(t.rows()) {
			return fmt.Errorf("counted %d rows, not %d", got, t.rows())
		}
		if run.Stdout != "" && run.Stdout != fmt.Sprintln(t.rows()) { // Java has only the counter
			return fmt.Errorf("printed %q, not %d", run.Stdout, t.rows())
		}
		return nil
	}
}

// loaded wants the cells of t in the target, as the Java client reads them.
func loaded(t table) check {
	return func(_ context.Context, l *lab, _ testcluster.Result, _ side) error {
		got, err := l.client.Digest(target, testcluster.Scan{})
		if err != nil {
			return err
		}
		return l.compare("the target", got, t)
	}
}

// loadedValues is loaded for formats that have no timestamps.
func loadedValues(t table) check {
	return func(_ context.Context, l *lab, _ testcluster.Result, _ side) error {
		got, err := l.client.Digest(target, testcluster.Scan{IgnoreTimestamps: true})
		if err != nil {
			return err
		}
		want, err := l.client.Digest(t.name, testcluster.Scan{IgnoreTimestamps: true})
		if err == nil && got != want {
			return fmt.Errorf("the target holds %+v, and %s %+v", got, t, want)
		}
		return err
	}
}

// readBack wants the values of t in the target once hbmr has run a command on the output.
func readBack(t table, command string) check {
	return func(ctx context.Context, l *lab, run testcluster.Result, s side) error {
		if err := l.client.CreateTable(t.schema(target, false)); err != nil {
			return err
		}
		if _, err := l.runHbmr(ctx, command+" --bulkload"); err != nil {
			return err
		}
		return loadedValues(t)(ctx, l, run, s)
	}
}

// importable is for an export of hbmr's that Hadoop's reader cannot check.
func importable(t table, folder string) check {
	return func(ctx context.Context, l *lab, run testcluster.Result, s side) error {
		if s == java {
			return exported(t)(ctx, l, run, s)
		}
		return readBack(t, "import "+target+" "+folder)(ctx, l, run, s)
	}
}

// moved wants the snapshot of t under the output.
func moved(t table) check {
	return readBack(t, fmt.Sprintf("copytable %s --snapshot --rootdir %s --new.name %s", snapshot{t}, output, target))
}

// hashed wants hashes in the output that Java's SyncTable finds to be those of t.
func hashed(t table) check {
	return func(ctx context.Context, l *lab, _ testcluster.Result, s side) error {
		run, err := l.runJava(ctx, fmt.Sprintf("SyncTable%s--dryrun=true %s %s %[3]s", javaScans, output, t))
		if err != nil {
			return err
		}
		return matched(ctx, l, run, s)
	}
}

func matched(_ context.Context, _ *lab, run testcluster.Result, _ side) error {
	if good, bad := run.Counter("HASHES_MATCHED"), run.Counter("HASHES_NOT_MATCHED"); good == 0 || bad != 0 {
		return fmt.Errorf("%d hashes match and %d do not", good, bad)
	}
	return nil
}

// verified wants every row found equal, in tables that the Java client's digest finds equal.
func verified(t, twin table) check {
	return func(_ context.Context, l *lab, run testcluster.Result, _ side) error {
		good, bad := cmp.Or(run.Counter("GOODROWS"), run.Counter("ROWS_EQUAL")), run.Counter("BADROWS")
		if good != int64(t.rows()) || bad != 0 || run.Stdout != "" {
			return fmt.Errorf("found %d of %d rows equal and %d bad, and printed %q", good, t.rows(), bad, run.Stdout)
		}
		return l.compare(twin.String(), l.digests[twin.name], t)
	}
}

//go:embed ExportDigest.java
var exportDigestSource []byte

// exported wants the cells of t in the output, as Hadoop's reader finds them.
func exported(t table) check {
	return func(ctx context.Context, l *lab, _ testcluster.Result, _ side) error {
		reader, err := l.runSource(ctx, "ExportDigest", exportDigestSource, output)
		if err != nil {
			return err
		}
		var got testcluster.Digest
		if err := json.Unmarshal([]byte(reader.Stdout), &got); err != nil {
			return fmt.Errorf("read the export's digest %q: %w", reader.Stdout, err)
		}
		return l.compare("the export", got, t)
	}
}

func (l *lab) compare(what string, got testcluster.Digest, t table) error {
	if want := l.digests[t.name]; got != want {
		return fmt.Errorf("%s holds %+v, and %s %+v", what, got, t, want)
	}
	return nil
}

// reported wants the same CellCounter report in the output as Java wrote before.
func reported(reference written) check {
	return func(ctx context.Context, l *lab, _ testcluster.Result, _ side) error {
		var reports [2]io.Reader
		for i, dir := range []string{output, reference.dir} {
			file, err := l.root.Join(dir, "part-r-00000").Open(ctx)
			if err != nil {
				return err
			}
			defer file.Close()
			stream := file.Stream(0, file.Size())
			defer stream.Close()
			reports[i] = stream
		}
		return compareReports(reports[0], reports[1])
	}
}

// compareReports skips two numbers, for which Java adds up only each row's first cell.
func compareReports(report, reference io.Reader) error {
	const bufferSize = 1 << 20
	got, want := bufio.NewReaderSize(report, bufferSize), bufio.NewReaderSize(reference, bufferSize)
	for number := 1; ; number++ {
		var lines [2]string
		for i, reader := range []*bufio.Reader{got, want} {
			line, err := reader.ReadString('\n')
			if err != nil && err != io.EOF {
				return err
			}
			if key, _, _ := strings.Cut(line, "\t"); key == "Total SIZE" || key == family+"_Size" {
				line = key
			}
			lines[i] = line
		}
		switch {
		case lines[0] != lines[1]:
			return fmt.Errorf("line %d of the report is %q, and of Java's %q", number, lines[0], lines[1])
		case lines[0] == "" && number == 1:
			return fmt.Errorf("both reports are empty: %w", io.ErrUnexpectedEOF)
		case lines[0] == "":
			return nil
		}
	}
}
