//go:build unix

package extsort

import (
	"fmt"
	"syscall"
)

// mapping is memory outside Go's heap. A page costs nothing until it is
// written, and release returns it to the system at once.
type mapping []byte

// allocate does not ask for huge pages. A virtual machine that returns free
// memory to its host faults those in four times more slowly than small ones.
func allocate(size int) (mapping, error) {
	memory, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("the sort cannot get %d more bytes of memory: %w; lower --memory", size, err)
	}
	return memory, nil
}

func (m mapping) release() error {
	if m == nil {
		return nil
	}
	return syscall.Munmap(m)
}
