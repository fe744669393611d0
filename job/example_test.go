package job_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/hbmr/hbmr/job"
)

// A job that only reads. A real program passes the same Program to [job.Main].
func Example() {
	countWords := func(t *job.Task, line []byte) error {
		for range bytes.FieldsSeq(line) {
			t.Count("WORDS", 1)
		}
		return nil
	}
	program := job.Program{
		Usage: "words FILE...",
		Define: func(args []string) (job.Job, error) {
			return job.Job{
				Inputs: []job.Input{job.Lines{Paths: args, Map: countWords}},
				Result: func(counters map[string]int64) string { return fmt.Sprint(counters["WORDS"], " words") },
			}, nil
		},
	}
	job.Run(context.Background(), program, []string{"./testdata/visits.txt"}, os.Stdout, io.Discard)
	// Output: 10 words
}

// Each line names a page and a visitor. The reducer gets a page's visitors in the order of the file.
func ExampleValues() {
	byPage := func(t *job.Task, line []byte) error {
		page, visitor, _ := bytes.Cut(line, []byte(" "))
		t.Emit(page, visitor)
		return nil
	}
	list := func(_ *job.Task, page []byte, visitors *job.Values) error {
		fmt.Printf("%s:", page)
		for visitor := range visitors.All() {
			fmt.Printf(" %s", visitor)
		}
		fmt.Println()
		return nil
	}
	program := job.Program{
		Usage: "visitors FILE...",
		Define: func(args []string) (job.Job, error) {
			return job.Job{Inputs: []job.Input{job.Lines{Paths: args, Map: byPage}}, Reduce: list}, nil
		},
	}
	job.Run(context.Background(), program, []string{"./testdata/visits.txt"}, os.Stdout, io.Discard)
	// Output:
	// /cart: ada ada
	// /home: grace ada linus
}

// With a combiner, each task sends one sum for a key in place of many ones.
func ExampleSum() {
	byVisitor := func(t *job.Task, line []byte) error {
		_, visitor, _ := bytes.Cut(line, []byte(" "))
		t.Emit(visitor, job.FromInt64(1))
		return nil
	}
	total := func(t *job.Task, visitor []byte, sums *job.Values) error {
		for sum := range sums.All() {
			t.Count(string(visitor), job.ToInt64(sum))
		}
		return nil
	}
	program := job.Program{
		Usage: "visits FILE...",
		Define: func(args []string) (job.Job, error) {
			return job.Job{
				Inputs:  []job.Input{job.Lines{Paths: args, Map: byVisitor}},
				Combine: job.Sum, Reduce: total,
				Result: func(counters map[string]int64) string { return fmt.Sprint(counters) },
			}, nil
		},
	}
	job.Run(context.Background(), program, []string{"./testdata/visits.txt"}, os.Stdout, io.Discard)
	// Output: map[ada:3 grace:1 linus:1]
}
