package storage

import (
	"context"
	"time"
)

// Streams returns how many files to read or write at once, so that waiting for a
// distant store leaves no processor idle. It is 0 for a store that answers at once.
//
// One stream to HDFS waits for an answer after every 320 KiB. One to S3 holds up
// to 16 MiB, so there are fewer of those.
func (p Path) Streams(ctx context.Context) int {
	const distant = 10 * time.Millisecond
	streams := map[string]int{"hdfs": 16, "s3": 8, "s3a": 8}[p.Scheme()]
	if streams == 0 {
		return 0
	}
	for range 2 { // the first call may have to connect
		began := time.Now()
		if _, err := p.Stat(ctx); isNetworkError(err) || time.Since(began) < distant {
			return 0
		}
	}
	return streams
}
