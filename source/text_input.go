package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hbmr/hbmr/internal/delimited"
	"github.com/hbmr/hbmr/mapreduce"
)

const (
	// smallText is the size up to which a file is fetched ahead of its turn,
	// and textsAhead how many such files a worker has under way.
	smallText  = 256 << 10
	textsAhead = 8
)

// textBuffers is what reading one file needs, kept for the next.
type textBuffers struct {
	peeker  *bufio.Reader
	records delimited.Reader
}

func textEncoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	found, err := htmlindex.Get(name)
	if err != nil || found == encoding.Replacement {
		return nil, fmt.Errorf("unknown encoding %q: use a name such as windows-1252, latin1, utf-16le, shift_jis or gbk", name)
	}
	if found == unicode.UTF8 {
		return nil, nil
	}
	return found, nil
}

// textInput is an open range of a file, decompressed and decoded.
type textInput struct {
	*textBuffers
	shape *textShape
	// read counts the stored bytes read so far.
	read    int64
	stored  io.Reader
	closers []func()
}

func (in *textInput) Read(b []byte) (int, error) {
	n, err := in.stored.Read(b)
	in.read += int64(n)
	return n, err
}

func (in *textInput) close() {
	for _, release := range slices.Backward(in.closers) {
		release()
	}
}

// shapeOf reads the head of a file.
func (t *Text) shapeOf(ctx context.Context, url string, size int64) (*textShape, error) {
	in, err := t.open(ctx, mapreduce.FileRange{URL: url, End: size, FileSize: size})
	if err != nil {
		return nil, err
	}
	in.close()
	return in.shape, nil
}

// open starts reading a part. A whole file gives its shape from the same bytes,
// so a small one costs one request.
func (t *Text) open(ctx context.Context, part mapreduce.FileRange) (_ *textInput, err error) {
	in := &textInput{textBuffers: t.buffers.Get().(*textBuffers)}
	in.closers = append(in.closers, func() { t.buffers.Put(in.textBuffers) })
	defer func() {
		if err != nil {
			in.close()
		}
	}()
	if part.End-part.Start < part.FileSize {
		if in.shape, err = t.shapeOf(ctx, part.URL, part.FileSize); err != nil {
			return nil, err
		}
		part.Start = max(part.Start, in.shape.markSize)
	}
	if err := t.openStored(ctx, part, in); err != nil {
		return nil, err
	}
	if in.shape != nil {
		var text io.Reader = in
		if in.shape.decoded {
			text = t.encoding.NewDecoder().Reader(in)
		}
		in.records.Reset(text, in.shape.dialect)
		return in, nil
	}

	in.shape = &textShape{url: part.URL}
	head, err := t.readHead(part, in)
	if err != nil {
		return nil, in.shape.readError(err)
	}
	if err := t.examine(ctx, in.shape, part.FileSize, head); err != nil {
		return nil, err
	}
	in.records.Dialect = in.shape.dialect
	return in, nil
}

func (t *Text) openStored(ctx context.Context, part mapreduce.FileRange, in *textInput) error {
	if part.URL == stdinURL {
		stdin, release := interruptible(ctx, t.options.Stdin)
		in.stored, in.closers = stdin, append(in.closers, release)
		return nil
	}
	file, err := openFile(ctx, t.options.Resolver, part)
	if err != nil {
		return err
	}
	stream := file.Stream(part.Start, part.End)
	in.stored, in.closers = stream, append(in.closers, func() { stream.Close(); file.Close() })
	return nil
}

// readHead sets up decompression and decoding, and returns the start of the text.
func (t *Text) readHead(part mapreduce.FileRange, in *textInput) ([]byte, error) {
	var text io.Reader = in
	compression := textCompression(part.URL)
	if part.URL == stdinURL {
		peeker := bufio.NewReader(in)
		var err error
		if compression, err = peekCompression(peeker); err != nil {
			return nil, err
		}
		text = peeker
	} else if compression != nil {
		text = bufio.NewReaderSize(in, int(min(part.End, smallText)))
	}
	if compression != nil && (part.FileSize > 0 || part.URL == stdinURL) {
		unpacked, err := compression.open(text)
		if err != nil {
			return nil, err
		}
		text, in.closers = unpacked, append(in.closers, func() { unpacked.Close() })
	}

	if in.peeker == nil {
		in.peeker = bufio.NewReaderSize(nil, 64<<10)
	}
	in.peeker.Reset(text)
	start, err := peekText(in.peeker, len(delimited.ByteOrderMark))
	if err != nil {
		return nil, err
	}
	_, oneByteEach := t.encoding.(*charmap.Charmap)
	shape, text := in.shape, in.peeker
	shape.splittable = t.options.Terminator == ""
	switch isUTF16 := strings.HasPrefix(start, "\xFF\xFE") || strings.HasPrefix(start, "\xFE\xFF"); {
	case start == delimited.ByteOrderMark:
		shape.markSize = int64(len(start))
		_, _ = in.peeker.Discard(len(start)) // they are in its buffer
	case isUTF16 && !t.options.Java: // to Java they begin a binary key
		text, shape.decoded, shape.splittable = transform.NewReader(text, unicode.BOMOverride(transform.Nop)), true, false
	case t.encoding != nil:
		text, shape.decoded, shape.splittable = t.encoding.NewDecoder().Reader(text), true, shape.splittable && oneByteEach
	}
	in.records.Reset(text, delimited.Dialect{})
	return in.records.Head()
}

// peekText returns the next size bytes, or all of a shorter text.
func peekText(in *bufio.Reader, size int) (string, error) {
	start, err := in.Peek(size)
	if err == io.EOF {
		err = nil
	}
	return string(start), err
}

// readError names the file in an error that does not.
func (s *textShape) readError(err error) error {
	if _, named := errors.AsType[*fs.PathError](err); named || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("cannot read %s, which may be damaged, cut short or misnamed: %w", s.name(), err)
}

// eachInput opens a split's parts for visit, in order. It fetches runs of small
// files ahead, since their time goes in waiting for the store.
func (t *Text) eachInput(ctx context.Context, parts []mapreduce.FileRange, visit func(mapreduce.FileRange, *textInput) error) error {
	type opened struct {
		in  *textInput
		err error
	}
	ctx, cancel := context.WithCancel(ctx)
	var ahead []chan opened // for the parts from the current one
	defer func() {
		cancel()
		for _, result := range ahead {
			if o := <-result; o.err == nil {
				o.in.close()
			}
		}
	}()
	for i, part := range parts {
		for _, next := range parts[i+len(ahead) : min(i+textsAhead, len(parts))] {
			if len(ahead) > 0 && next.FileSize > smallText {
				break
			}
			result := make(chan opened, 1)
			ahead = append(ahead, result)
			go func() {
				in, err := t.open(ctx, next)
				result <- opened{in, err}
			}()
		}
		o := <-ahead[0]
		if ahead = ahead[1:]; o.err != nil {
			return o.err
		}
		err := visit(part, o.in)
		if o.in.close(); err != nil {
			return err
		}
	}
	return nil
}
