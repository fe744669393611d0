package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hbmr/hbmr/mapreduce"
)

// maxRate is beyond any link, and keeps the engine's sums from overflowing.
const maxRate = 1 << 50

// rateFlag registers --rate.
func rateFlag(flags *pflag.FlagSet, target *mapreduce.Rate, help string) {
	flags.Func("rate", help, func(text string) (err error) {
		*target, err = parseRate(text)
		return err
	})
}

// parseRate takes a size only if it ends in B, since 10k could mean rows as well.
func parseRate(text string) (mapreduce.Rate, error) {
	if rows, err := strconv.ParseInt(text, 10, 64); err == nil && rows > 0 {
		return mapreduce.Rate{Rows: min(rows, maxRate)}, nil
	}
	if size, err := parseSize(text); err == nil && strings.HasSuffix(strings.ToUpper(text), "B") {
		return mapreduce.Rate{Bytes: min(size, maxRate)}, nil
	}
	return mapreduce.Rate{}, errors.New("write a whole number of rows, such as 5000, or a size, such as 50MB")
}

// refuseRateInRows is for the tools that move files.
func refuseRateInRows() error {
	return usagef("this tool moves whole files and sees no rows; give --rate a size, such as 50MB")
}
