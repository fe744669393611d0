package storage

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
)

// Match returns the files and folders that an input path names, at least one.
// A pattern passes over hidden names.
func (p Path) Match(ctx context.Context) ([]Info, error) {
	all, err := p.Glob(ctx)
	if err != nil {
		return nil, err
	}
	var matches []Info
	for _, match := range all {
		if match.Path == p || !match.Path.Hidden() {
			matches = append(matches, match)
		}
	}
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("no input at %s: %w", p, fs.ErrNotExist)
	case len(matches) == 0:
		return nil, fmt.Errorf("%s matches only names that start with _ or a dot; name such files one by one", p)
	}
	return matches, nil
}

// Hidden reports whether the name is not data, by Hadoop's rule.
func (p Path) Hidden() bool {
	return strings.HasPrefix(p.Base(), "_") || strings.HasPrefix(p.Base(), ".")
}
