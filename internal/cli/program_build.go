package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/hbmr/hbmr/journal"
)

// executableHash tells the running binary from any other.
var executableHash = sync.OnceValues(func() (uint64, error) {
	path, err := os.Executable()
	if err != nil {
		return 0, err
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	sum := xxhash.New()
	_, err = io.Copy(sum, file)
	return sum.Sum64(), err
})

// CheckProgram refuses to go on with a job that another binary began, whose mappers
// may do something else. Any binary may give the job up.
func (s *Session) CheckProgram(ctx context.Context) error {
	if !journal.Active(ctx) || s.a.shared != nil && s.a.shared.share.Abort {
		return nil
	}
	own, err := executableHash()
	if err != nil {
		return fmt.Errorf("read this program, to tell it from other builds: %w", err)
	}
	first, err := journal.Pin(ctx, "program", func() (uint64, error) { return own, nil })
	if err == nil && first != own {
		return errors.New("the program has changed since the job began, and the results of two would mix; use the same binary, or " + journal.Afresh)
	}
	return err
}
