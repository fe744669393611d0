#!/bin/sh
# Profiles the benchmarks of the hot loops, for the compiler to optimise by.
set -eu

profiles=$(mktemp -d)
trap 'rm -rf "$profiles"' EXIT

profile() {
	go test -trimpath -run '^$' -bench "$2" -o "$profiles/test" -cpuprofile "$profiles/$(basename "$1").prof" "$1"
}

profile ./internal/store Read
profile ./internal/extsort Sort/random
profile ./internal/seqfile .
profile ./source Text/TSV
profile ./sink HFileOutput
profile ./verify EqualSides
go tool pprof -proto -output cmd/hbmr/cpu.pgo "$profiles"/*.prof
