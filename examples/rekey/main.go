// Command rekey copies a table under salted keys, which spread writes of
// ascending keys over the regions. Versions, timestamps and tags are kept.
//
//	rekey shop:events shop:events_salted --buckets 16 --direct --bulkload
package main

import (
	"errors"
	"flag"
	"hash/crc32"

	"github.com/hbmr/hbmr/job"
)

func main() {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	buckets := flags.Uint("buckets", 16, "spread the rows over `N` prefixes")
	job.Main(job.Program{
		Usage: "rekey TABLE TARGET",
		Help:  "Copy a table, with a byte before each row key: the key's CRC-32 modulo --buckets.",
		Flags: flags,
		Define: func(args []string) (job.Job, error) {
			if *buckets < 1 || *buckets > 256 {
				return job.Job{}, errors.New("--buckets takes 1 to 256")
			}
			return define(args[0], args[1], uint32(*buckets)), nil
		},
	})
}

func define(table, target string, buckets uint32) job.Job {
	salted := &job.Output{Table: target, CopySchema: true}
	rekey := func(t *job.Task, row job.Row) error {
		key := append(make([]byte, 0, 256), byte(crc32.ChecksumIEEE(row.Key())%buckets))
		key = append(key, row.Key()...)
		for c := range row.Cells() {
			fields := c.Fields()
			fields.Row = key
			t.Write(salted, fields)
		}
		return nil
	}
	return job.Job{Inputs: []job.Input{job.Rows{Table: table, Map: rekey}}, Outputs: []*job.Output{salted}}
}
