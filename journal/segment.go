package journal

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/hbmr/hbmr/storage"
)

// A journal's folder holds segments, numbered in the order of their writing, and
// a sub-folder of files. Every store lets a new file appear whole or not at all,
// and no segment is changed. A segment is
//
//	"hbmr journal VERSION\n", and then a gob of type segment in gzip
//
// The version also covers the values that the engine and its parts record.
const (
	signature     = "hbmr journal %d\n"
	version       = 1
	segmentPrefix = "segment-"
	filesPrefix   = "files-"
)

type segment struct {
	// Header starts a job. Earlier segments no longer count.
	Header  *header
	Entries []entry
}

// entry replaces a name's values, adds one or, without a Value, removes them.
type entry struct {
	Name  string
	Value []byte
	Adds  bool
}

func (j *Journal) segmentPath(number int) storage.Path {
	return j.folder.Join(fmt.Sprintf("%s%08d", segmentPrefix, number))
}

func (s *segment) write(ctx context.Context, path storage.Path) error {
	out, err := path.Create(ctx, 0o600)
	if err != nil {
		return err
	}
	defer out.Abort()
	fmt.Fprintf(out, signature, version) // Commit reports a failure
	packer, err := gzip.NewWriterLevel(out, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if err := errors.Join(gob.NewEncoder(packer).Encode(s), packer.Close()); err != nil {
		return err
	}
	return out.Commit()
}

func readSegment(ctx context.Context, path storage.Path) (s segment, _ error) {
	file, err := path.Open(ctx)
	if err != nil {
		return s, err
	}
	defer file.Close()
	stream := file.Stream(0, file.Size())
	defer stream.Close()
	in := bufio.NewReaderSize(stream, 64<<10)
	var found int
	if _, err = fmt.Fscanf(in, signature, &found); err == nil && found != version {
		return s, unusableError{fmt.Errorf("%s has version %d, and this hbmr reads version %d", path, found, version)}
	}
	if err == nil {
		err = s.decode(in)
	}
	if _, unread := errors.AsType[*fs.PathError](err); err != nil && !unread {
		return s, unusableError{fmt.Errorf("%s is damaged (%w)", path, err)}
	}
	return s, err
}

func (s *segment) decode(in io.Reader) error {
	unpacked, err := gzip.NewReader(in)
	if err != nil {
		return err
	}
	if err := gob.NewDecoder(unpacked).Decode(s); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, unpacked) // the checksum is at the end
	return err
}

// unusableError is a fault in what a journal holds, which no retry mends.
type unusableError struct{ error }

func (e unusableError) Error() string { return e.error.Error() + "; " + Afresh }

// listSegments returns the numbers of the folder's segments, in order.
func (j *Journal) listSegments(ctx context.Context) (numbers []int, _ error) {
	files, err := j.folder.List(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		digits, found := strings.CutPrefix(file.Path.Base(), segmentPrefix)
		if number, err := strconv.Atoi(digits); found && err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

// load reads the folder's job. Without one, the header stays empty.
func (j *Journal) load(ctx context.Context) error {
	numbers, err := j.listSegments(ctx)
	if err != nil || len(numbers) == 0 {
		return err
	}
	j.next = numbers[len(numbers)-1] + 1
	for i, number := range numbers {
		s, err := readSegment(ctx, j.segmentPath(number))
		switch {
		case err != nil:
			return err
		case s.Header != nil:
			j.header = *s.Header
			clear(j.values)
		case j.header.ID == "": // the rest of a job that was being removed
			continue
		case number != numbers[i-1]+1:
			return unusableError{fmt.Errorf("%s is missing", j.segmentPath(number-1))}
		}
		for _, e := range s.Entries {
			j.apply(e)
		}
	}
	return nil
}

// removeSegments removes those before a number, the oldest first.
func (j *Journal) removeSegments(ctx context.Context, before int) error {
	numbers, err := j.listSegments(ctx)
	for _, number := range numbers {
		if err == nil && number < before {
			err = j.segmentPath(number).Remove(ctx)
		}
	}
	return err
}

func (j *Journal) cannotWrite(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("another process has taken over the job: %w; let only one lead it at a time", err)
	}
	if j.local == nil {
		return err
	}
	return fmt.Errorf("cannot save the job's progress: %w; make room there, or name another folder with --work-dir", err)
}
