package sink

import (
	"bytes"
	"context"
	"fmt"
	"sort"

	"golang.org/x/sync/errgroup"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/hfile"
	"github.com/hbmr/hbmr/storage"
)

// storedFile describes a finished HFile, so that nobody has to open it again.
type storedFile struct {
	Family, Name      string
	FirstRow, LastRow []byte
	Size              int64
}

// hfileHome is a folder with a sub-folder of HFiles for each family.
type hfileHome interface {
	// create starts a file under a new name.
	create(ctx context.Context, family string) (name string, out *storage.Writer, err error)
	// seal follows the file's Commit.
	seal(context.Context, storedFile) error
	path(storedFile) storage.Path
}

// layout says where files go and where they end.
type layout struct {
	home    hfileHome
	borders [][]byte
	maxSize int64
}

// regionOf returns how many of the ascending borders lie at or before row.
func regionOf(borders [][]byte, row []byte) int {
	return sort.Search(len(borders), func(i int) bool { return bytes.Compare(borders[i], row) > 0 })
}

// cutter writes one family's sorted cells as a series of files, cut between
// rows. It ends with finish or abort.
type cutter struct {
	layout
	ctx     context.Context
	family  string
	options hfile.Options

	out     *storage.Writer
	writer  *hfile.Writer // nil between files
	current storedFile
	region  cell.Range // only its Stop is set

	files   []storedFile
	closing errgroup.Group
}

func (l layout) newCutter(ctx context.Context, family string, options hfile.Options) *cutter {
	c := &cutter{layout: l, ctx: ctx, family: family, options: options}
	c.closing.SetLimit(4)
	return c
}

func (c *cutter) append(next cell.Cell) error {
	if row := next.Row(); c.writer == nil || !c.region.StopsAfter(row) || c.writer.Size() >= c.maxSize && !bytes.Equal(row, c.writer.LastRow()) {
		if err := c.startFile(row); err != nil {
			return err
		}
	}
	return c.writer.Append(next)
}

func (c *cutter) startFile(row []byte) (err error) {
	if err := c.endFile(); err != nil {
		return err
	}
	c.current, c.region = storedFile{Family: c.family, FirstRow: bytes.Clone(row)}, cell.Range{}
	if i := regionOf(c.borders, row); i < len(c.borders) {
		c.region.Stop = c.borders[i]
	}
	if c.current.Name, c.out, err = c.home.create(c.ctx, c.family); err != nil {
		return err
	}
	c.writer, err = hfile.NewWriter(c.out, c.options)
	return err
}

// endFile leaves the wait for the file system to another goroutine.
func (c *cutter) endFile() error {
	if c.writer == nil {
		return nil
	}
	if err := c.writer.Close(); err != nil {
		return err
	}
	c.current.Size, c.current.LastRow = c.writer.Size(), c.writer.LastRow()
	file, out := c.current, c.out
	c.files, c.writer, c.out = append(c.files, file), nil, nil
	c.closing.Go(func() error {
		if err := out.Commit(); err != nil {
			return err
		}
		return c.home.seal(c.ctx, file)
	})
	return nil
}

// finish returns the files once they are durable.
func (c *cutter) finish() ([]storedFile, error) {
	if err := c.endFile(); err != nil {
		return nil, err
	}
	return c.files, c.closing.Wait()
}

// abort leaves the finished files for the home's owner to remove.
func (c *cutter) abort() {
	if c.out != nil {
		c.out.Abort()
	}
	_ = c.closing.Wait() // the failure that led here is the one to report
}

// rewrite writes the cells of files, which follow each other, anew.
func (l layout) rewrite(ctx context.Context, family string, options hfile.Options, sources ...storage.Path) ([]storedFile, error) {
	c := l.newCutter(ctx, family, options)
	defer c.abort()
	for _, source := range sources {
		if err := c.appendFile(source); err != nil {
			return nil, fmt.Errorf("rewrite %s: %w", source, err)
		}
	}
	return c.finish()
}

func (c *cutter) appendFile(source storage.Path) error {
	file, err := source.Open(c.ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := hfile.Open(file, file.Size())
	if err != nil {
		return err
	}
	// Between files that tie, a server goes by this time.
	if written := reader.Info().BulkLoadTime; !written.IsZero() {
		c.options.BulkLoadTime = written
	}
	scanner := reader.Scan(cell.Range{})
	for scanner.Next() {
		if err := c.append(scanner.Cell()); err != nil {
			return err
		}
	}
	return scanner.Err()
}
