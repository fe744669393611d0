package extsort

import (
	"fmt"
	"syscall"
)

// mapping is memory outside Go's heap. A page costs nothing until it is
// written, and release returns it to the system at once.
type mapping []byte

// allocate maps at least size bytes.
func allocate(size int) (mapping, error) {
	const hugePage = 2 << 20
	length, whole := size, size/hugePage*hugePage
	if whole > 0 && whole < size {
		length = whole + hugePage // the kernel aligns only multiples of a huge page
	}
	memory, err := syscall.Mmap(-1, 0, length, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("the sort cannot get %d more bytes of memory: %w; lower --memory", size, err)
	}
	// With small pages, faults take longer than the sort. Both calls are only advice.
	_ = syscall.Madvise(memory[:whole], syscall.MADV_HUGEPAGE)
	_ = syscall.Madvise(memory[whole:], syscall.MADV_NOHUGEPAGE)
	return memory, nil
}

func (m mapping) release() error {
	if m == nil {
		return nil
	}
	return syscall.Munmap(m)
}
