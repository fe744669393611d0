package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hbmr/hbmr/storage"
)

// A server writes ROOT/WALs/SERVER/LOG. The folder gains a suffix when the
// server dies, and the log ends up in ROOT/oldWALs.
const (
	liveFolder      = "WALs"
	archiveFolder   = "oldWALs"
	splittingSuffix = "-splitting"
)

// listLogs lists twice, since one listing misses a log that moves from a folder
// that it has yet to reach into one that it has passed.
func listLogs(ctx context.Context, options WALOptions, log *slog.Logger) ([]storage.Info, error) {
	first, err := listLogsOnce(ctx, options, log)
	if err != nil {
		return nil, err
	}
	logs, err := listLogsOnce(ctx, options, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for _, info := range logs {
		names[info.Path.Base()] = true
	}
	logs = append(logs, slices.DeleteFunc(first, func(info storage.Info) bool { return names[info.Path.Base()] })...)
	slices.SortStableFunc(logs, func(a, b storage.Info) int { return strings.Compare(a.Path.Base(), b.Path.Base()) })
	return logs, nil
}

func listLogsOnce(ctx context.Context, options WALOptions, log *slog.Logger) ([]storage.Info, error) {
	list := fileList{recursive: true, seen: map[storage.Path]bool{}}
	for _, path := range options.Paths {
		matches, err := atAnyPlace(path, func(place storage.Path) ([]storage.Info, error) { return place.Match(ctx) })
		if errors.Is(err, fs.ErrNotExist) && options.IgnoreMissing {
			log.Warn(err.Error())
		} else if err != nil {
			return nil, err
		}
		for _, match := range matches {
			if err := list.add(ctx, match); err != nil {
				return nil, err
			}
		}
	}
	return list.files, nil
}

// atAnyPlace tries a log's path and then the places that it can have moved to.
func atAnyPlace[T any](path storage.Path, try func(storage.Path) (T, error)) (T, error) {
	found, err := try(path)
	// A pattern would match other servers' logs in the archive.
	if !errors.Is(err, fs.ErrNotExist) || path.Dir().Dir().Base() != liveFolder || strings.ContainsAny(path.Base(), "*?[{") {
		return found, err
	}
	root, server := path.Dir().Dir().Dir(), strings.TrimSuffix(path.Dir().Base(), splittingSuffix)
	for _, folder := range []storage.Path{root.Join(liveFolder, server+splittingSuffix), root.Join(archiveFolder), root.Join(archiveFolder, server)} {
		if found, err := try(folder.Join(path.Base())); !errors.Is(err, fs.ErrNotExist) {
			return found, err
		}
	}
	return found, err
}

// logStream reads a log at least up to the length that it has when it is opened,
// and follows it if it moves.
type logStream struct {
	ctx    context.Context
	path   storage.Path
	file   *storage.File
	stream io.ReadCloser
	offset int64
}

func (s *logStream) open() error {
	file, err := atAnyPlace(s.path, func(place storage.Path) (*storage.File, error) { return place.Open(s.ctx) })
	if err != nil {
		return err
	}
	s.close()
	s.file, s.stream = file, file.Stream(s.offset, file.Size())
	return nil
}

func (s *logStream) Read(b []byte) (int, error) {
	if err := context.Cause(s.ctx); err != nil {
		return 0, err
	}
	n, err := s.stream.Read(b)
	if s.offset += int64(n); errors.Is(err, fs.ErrNotExist) {
		if err = s.open(); err != nil {
			// Not wrapped: what has been read of it is too much to ignore it as missing.
			err = fmt.Errorf("the log was removed while it was read: %s", err.Error())
		}
	} else if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failed read
		err = s.confirmEnd()
	}
	return n, err
}

// confirmEnd returns io.EOF, or opens the log again if it is now listed as longer.
// HDFS is asked for a file's size and then for its blocks, so a log that is closed
// between the two calls seems to end at the size that it was listed with while open.
func (s *logStream) confirmEnd() error {
	info, err := atAnyPlace(s.path, func(place storage.Path) (storage.Info, error) { return place.Stat(s.ctx) })
	switch {
	case errors.Is(err, fs.ErrNotExist): // it has expired since
		return io.EOF
	case err != nil:
		return err
	case info.Size <= s.offset:
		return io.EOF
	}
	return s.open()
}

func (s *logStream) close() {
	if s.file != nil {
		s.stream.Close()
		s.file.Close()
	}
}

// logName matches HOST%2CPORT%2CSTART[.GROUP].CREATED, the name of a log of
// users' tables. The logs of hbase:meta and of the master have a suffix.
var logName = regexp.MustCompile(`^(.+%2C\d+%2C(\d{13}))(?:\..+)?\.(\d{13})$`)

// serverLog is what a log's name tells.
type serverLog struct {
	Server           string
	Started, Created int64
}

func parseLogName(name string) (_ serverLog, found bool) {
	match := logName.FindStringSubmatch(name)
	if match == nil {
		return serverLog{}, false
	}
	started, _ := strconv.ParseInt(match[2], 10, 64) // 13 digits fit
	created, _ := strconv.ParseInt(match[3], 10, 64)
	return serverLog{strings.ReplaceAll(match[1], "%2C", ","), started, created}, true
}
