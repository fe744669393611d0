package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"path"
	"strconv"
	"time"

	"github.com/hbmr/hbmr/storage"
)

//go:embed RollLogs.java
var rollLogsSource []byte

// logs is a folder with the closed WALs of Java's live load of text into the target.
type logs struct{ from text }

func (logs) String() string { return "/bench/wal" }

func (w logs) create(ctx context.Context, l *lab) error {
	if err := l.prepare(ctx, w.from); err != nil {
		return err
	}
	if err := l.reset(ctx, &layout{}); err != nil {
		return err
	}
	start := time.Now().UnixMilli()
	if _, err := l.runSource(ctx, "RollLogs", rollLogsSource); err != nil {
		return err
	}
	if _, err := l.runJava(ctx, javaTSV(w.from)+target+" "+w.from.String()); err != nil {
		return err
	}
	end := time.Now().UnixMilli()
	if _, err := l.runSource(ctx, "RollLogs", rollLogsSource); err != nil {
		return err
	}
	for _, pattern := range []string{"hbase/WALs/*/*", "hbase/oldWALs/*"} {
		files, err := l.root.Join(pattern).Glob(ctx)
		if err != nil {
			return err
		}
		for _, file := range files {
			// A log's name ends with its time, unless it is hbase:meta's or the master's.
			created, err := strconv.ParseInt(path.Ext("." + file.Path.Base())[1:], 10, 64)
			if err != nil || created < start || created > end {
				continue
			}
			if err := copyFile(ctx, file.Path, l.root.Join(w.String(), fmt.Sprint("wal.", created))); err != nil {
				return err
			}
		}
	}
	return nil
}

func copyFile(ctx context.Context, from, to storage.Path) error {
	file, err := from.Open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	in := file.Stream(0, file.Size())
	defer in.Close()
	out, err := to.Create(ctx, 0o666)
	if err != nil {
		return err
	}
	defer out.Abort()
	if _, err := io.Copy(out, in); err != nil {
		return err
	}
	return out.Commit()
}
