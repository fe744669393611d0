//go:build !unix

package extsort

// mapping lies on Go's heap here, where garbage can add to the budget.
type mapping []byte

func allocate(size int) (mapping, error) { return make(mapping, size), nil }

func (mapping) release() error { return nil }
