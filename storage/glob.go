package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const (
	globSyntax = `*?[{\`
	// maxAlternatives bounds the patterns that braces multiply into.
	maxAlternatives = 10_000
)

// Glob takes p as a Hadoop pattern, and returns its matches sorted by name. The
// syntax is *, ?, [a-z], [^a] or [!a], {a,b} and \ to quote. The leading part
// of p that exists as it is written, with no *, is not a pattern; so a file
// named data[1].csv matches itself alone.
func (p Path) Glob(ctx context.Context) ([]Info, error) {
	base, pattern := p, ""
	for strings.ContainsAny(base.name, globSyntax) {
		if !strings.Contains(base.name, "*") {
			if _, err := base.Stat(ctx); err == nil {
				break
			} else if ctx.Err() != nil || isNetworkError(err) {
				return nil, err
			}
		}
		base, pattern = base.Dir(), path.Join(base.Base(), pattern)
	}
	alternatives, err := expandBraces(pattern)
	if err != nil {
		return nil, p.wrap("match", err)
	}
	g := globber{listings: map[Path][]Info{}}
	for _, alternative := range alternatives {
		elements := strings.FieldsFunc(alternative, func(r rune) bool { return r == '/' })
		for i, element := range elements {
			elements[i] = goPattern(element)
			if _, err := path.Match(elements[i], ""); err != nil {
				return nil, p.wrap("match", fmt.Errorf(`%w; write \[ for a plain [`, err))
			}
		}
		if err := g.walk(ctx, base, elements); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(g.matches, byName)
	return slices.CompactFunc(g.matches, func(a, b Info) bool { return a.Path == b.Path }), nil
}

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

type globber struct {
	listings map[Path][]Info // so that alternatives share them
	matches  []Info
}

// walk collects what matches elements under base.
func (g *globber) walk(ctx context.Context, base Path, elements []string) error {
	for len(elements) > 0 && !strings.ContainsAny(elements[0], globSyntax) {
		base, elements = base.Join(elements[0]), elements[1:]
	}
	if len(elements) == 0 {
		info, err := base.Stat(ctx)
		if err == nil {
			g.matches = append(g.matches, info)
		}
		return unlessMissing(err)
	}
	children, listed := g.listings[base]
	if !listed {
		var err error
		children, err = base.List(ctx)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errNotFolder) {
			return err
		}
		g.listings[base] = children
	}
	for _, child := range children {
		switch matches, _ := path.Match(elements[0], child.Path.Base()); {
		case matches && len(elements) == 1:
			g.matches = append(g.matches, child)
		case matches && child.IsDir():
			if err := g.walk(ctx, child.Path, elements[1:]); err != nil {
				return err
			}
		}
	}
	return nil
}

// goPattern respells [!a] as [^a], and quotes a - at either end of a class.
func goPattern(element string) string {
	var out []byte
	first := -1 // where the members of the open class start
	for i := 0; i < len(element); i++ {
		switch c := element[i]; {
		case c == '\\' && i+1 < len(element):
			i++
			out = append(out, c, element[i])
		case c == '[' && first < 0:
			out, first = append(out, c), i+1
			if rest := element[first:]; strings.HasPrefix(rest, "!") || strings.HasPrefix(rest, "^") {
				out, first, i = append(out, '^'), first+1, i+1
			}
		case c == '-' && first >= 0 && (i == first || strings.HasPrefix(element[i+1:], "]")):
			out = append(out, '\\', c)
		case c == ']':
			out, first = append(out, c), -1
		default:
			out = append(out, c)
		}
	}
	return string(out)
}

// expandBraces turns a{b,c{d,e}} into ab, acd and ace.
func expandBraces(pattern string) ([]string, error) {
	var done []string
	for waiting := []string{pattern}; len(waiting) > 0; {
		pattern, waiting = waiting[0], waiting[1:]
		marks, err := firstBraces(pattern)
		if err != nil {
			return nil, err
		}
		if marks == nil {
			done = append(done, pattern)
		}
		if len(done)+len(waiting)+len(marks)-1 > maxAlternatives {
			return nil, fmt.Errorf("the braces give more than %d patterns; use * or several paths", maxAlternatives)
		}
		for i := 1; i < len(marks); i++ {
			waiting = append(waiting, pattern[:marks[0]]+pattern[marks[i-1]+1:marks[i]]+pattern[marks[len(marks)-1]+1:])
		}
	}
	return done, nil
}

// firstBraces returns the places of the first group's {, its own commas and its }.
func firstBraces(pattern string) (marks []int, err error) {
	depth := 0
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '{':
			if depth++; depth == 1 {
				marks = append(marks, i)
			}
		case c == ',' && depth == 1:
			marks = append(marks, i)
		case c == '}' && depth > 0:
			if depth--; depth == 0 {
				return append(marks, i), nil
			}
		}
	}
	if depth > 0 {
		return nil, errors.New(`a { has no }; write \{ for a plain {`)
	}
	return nil, nil
}
