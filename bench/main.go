// Bench times hbmr beside the tuned Java tools on one cluster that it starts,
// and checks each side's first result. A wrong one fails it; a missed goal
// only shows in the table.
//
//	go run ./bench -hbmr bin/hbmr -rows 'count,copy'
//
// With -keep it then leaves the cluster up and reads requests from stdin, one
// a line, such as "count,copy", "hbmr: tsv bulk" or "java: copy". Each request
// times hbmr afresh, since it may have been rebuilt, against Java's runs so far.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/internal/testcluster"
)

type options struct {
	hbmr, rows, only, chart string
	runs, lines             int
	wide, keep              bool
}

// There is no signal handler: the cluster and its files end with this process.
func main() {
	ctx := context.Background()
	var err error
	if len(os.Args) > 2 && os.Args[1] == measureArgument {
		err = measureChild(ctx, os.Args[2], os.Args[3:])
	} else {
		err = run(ctx, parseFlags())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (o options) {
	flag.StringVar(&o.hbmr, "hbmr", "bin/hbmr", "the `binary` to time")
	flag.StringVar(&o.rows, "rows", "", "row `names`, or patterns, between commas (default all)")
	flag.BoolVar(&o.wide, "wide", false, "choose from the other shapes, formats and tools")
	flag.StringVar(&o.chart, "chart", "", "draw the ratios into this SVG `file`")
	flag.StringVar(&o.only, "only", "", "time one `side`, hbmr or java")
	flag.IntVar(&o.runs, "runs", 3, "runs of each side; the median counts")
	flag.IntVar(&o.lines, "lines", fullLines, "rows in the source table; every input scales with it")
	flag.BoolVar(&o.keep, "keep", false, "leave the cluster up, and read further requests from stdin")
	flag.Parse()
	return o
}

func run(ctx context.Context, o options) (err error) {
	if o.runs < 1 || o.lines < minLines || flag.NArg() > 0 {
		return fmt.Errorf("give -runs of 1 or more, -lines of %d or more, and only flags", minLines)
	}
	rows := headlineRows(o.lines)
	if o.wide {
		rows = wideRows(o.lines)
	}
	first, err := newRequest(rows, o.only, o.rows)
	if err != nil {
		return err
	}
	if o.hbmr, err = filepath.Abs(o.hbmr); err != nil {
		return err
	}
	if _, err := exec.LookPath(o.hbmr); err != nil && slices.Contains(first.sides, hbmr) {
		return fmt.Errorf("%w; run make build", err)
	}
	l, err := startLab(ctx, o, first.rows[0].kerberos)
	if err != nil {
		return err
	}
	s := &session{lab: l, scores: scores{}}
	defer func() { err = errors.Join(err, s.stop()) }()

	s.serve(ctx, first)
	if o.keep {
		if err := s.serveStdin(ctx, rows, first); err != nil {
			return err
		}
	}
	if len(s.failed) > 0 {
		return fmt.Errorf("failed, as reported above: %s", strings.Join(s.failed, ", "))
	}
	if o.chart != "" {
		return os.WriteFile(o.chart, []byte(s.scores.chart(first.rows)), 0o666)
	}
	return nil
}

// side is one of the two contestants.
type side string

const (
	java side = "java"
	hbmr side = "hbmr"
)

// request says what to time.
type request struct {
	rows  []row
	sides []side
}

// newRequest chooses from rows. An empty side or list of names means all.
func newRequest(rows []row, only, names string) (request, error) {
	r := request{sides: []side{java, hbmr}}
	if chosen := side(strings.TrimSpace(only)); slices.Contains(r.sides, chosen) {
		r.sides = []side{chosen}
	} else if chosen != "" {
		return r, fmt.Errorf("there is no side %q; choose hbmr or java", chosen)
	}
	if strings.TrimSpace(names) == "" {
		r.rows = rows
		return r, nil
	}
	var known []string
	for _, row := range rows {
		known = append(known, row.name)
	}
	for name := range strings.SplitSeq(names, ",") {
		chosen := slices.DeleteFunc(slices.Clone(rows), func(row row) bool {
			matches, _ := path.Match(strings.TrimSpace(name), row.name) // a bad pattern matches nothing
			return !matches
		})
		if len(chosen) == 0 {
			return r, fmt.Errorf("there is no row %q; choose from: %s", name, strings.Join(known, ", "))
		}
		r.rows = append(r.rows, chosen...)
	}
	return r, nil
}

// session holds what lasts from one request to the next.
type session struct {
	*lab
	scores scores
	failed []string // names of rows
}

// serve times a request and prints its table. A row that fails loses its
// figures, and the others still run.
func (s *session) serve(ctx context.Context, r request) {
	for rows := r.rows; len(rows) > 0; {
		alike := slices.IndexFunc(rows, func(other row) bool { return other.kerberos != rows[0].kerberos })
		if alike < 0 {
			alike = len(rows)
		}
		s.makePasses(ctx, rows[:alike], r.sides)
		rows = rows[alike:]
	}
	fmt.Printf("\n%s\n%s; %d lines; median and range of %d runs.\n", s.scores.table(r.rows), hardware(), s.lines, s.runs)
}

// makePasses runs rows that need the same cluster. A row's runs lie far apart, so
// that their range shows the machine's drift.
func (s *session) makePasses(ctx context.Context, rows []row, sides []side) {
	for run := range s.runs {
		rows = slices.DeleteFunc(slices.Clone(rows), func(row row) bool {
			if run == 0 && slices.Contains(sides, hbmr) {
				delete(s.scores, row.entry(hbmr))
			}
			err := s.race(ctx, row, sides, run)
			if err != nil {
				fmt.Printf("FAILED %s: %v\n", row.name, err)
				s.failed = append(s.failed, row.name)
				delete(s.scores, row.entry(hbmr))
			}
			return err != nil
		})
	}
}

// race makes one run of each side.
func (s *session) race(ctx context.Context, row row, sides []side, run int) error {
	if row.kerberos != s.kerberos {
		other, err := startLab(ctx, s.options, row.kerberos)
		if err != nil {
			return err
		}
		old := s.lab
		s.lab = other
		if err := old.stop(); err != nil {
			return err
		}
	}
	if err := s.prepare(ctx, row.needs...); err != nil {
		return err
	}
	for _, side := range sides {
		earlier := s.scores[row.entry(side)]
		if side == java && len(earlier) > run { // another row has the same
			continue
		}
		result, err := s.trial(ctx, row, side, run == 0)
		if err != nil {
			return fmt.Errorf("%s: %w", side, err)
		}
		fmt.Printf("%s, %s, run %d: %.3f s wall, %.3f s CPU, %d MiB\n",
			row.name, side, run+1, result.Wall.Seconds(), result.CPU.Seconds(), result.PeakRSS>>20)
		s.scores[row.entry(side)] = append(earlier, result)
	}
	return nil
}

func (s *session) serveStdin(ctx context.Context, rows []row, first request) error {
	if err := s.offer(ctx, first.rows); err != nil {
		return err
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		}
		only, names, hasSide := strings.Cut(lines.Text(), ":")
		if !hasSide {
			only, names = s.only, lines.Text()
		}
		r, err := newRequest(rows, only, names)
		if err != nil {
			fmt.Printf("%v\nready\n", err)
			continue
		}
		s.serve(ctx, r)
		if err := s.offer(ctx, r.rows); err != nil {
			return err
		}
	}
	return lines.Err()
}

// offer leaves an empty target and no output, and says how to run rows by hand.
func (s *session) offer(ctx context.Context, rows []row) error {
	if err := s.reset(ctx, &layout{}); err != nil {
		return err
	}
	fmt.Println("\nexport", strings.Join(s.environment(), " "))
	if kdc := s.cluster.KDC; kdc != nil {
		fmt.Printf("export KRB5_CONFIG=%s KRB5CCNAME=%s\n", kdc.Conf(), kdc.Cache(testcluster.HBaseUser))
	}
	fmt.Printf("# tables: %s\n", strings.Join(append(s.tableNames(), target+" (empty)"), ", "))
	for _, row := range rows {
		fmt.Printf("%s %s  # %s\n", s.hbmr, row.hbmr, row.name)
	}
	fmt.Println("ready")
	return nil
}
