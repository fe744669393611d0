#!/bin/sh
# Regenerates the .pb.go files. Needs protoc.
set -eu
cd "$(dirname "$0")/../../.."
GOBIN=$PWD/bin go install google.golang.org/protobuf/cmd/protoc-gen-go
gohbase=$(go list -m -f '{{.Dir}}' github.com/tsuna/gohbase)/pb
imports=
for file in "$gohbase"/*.proto; do
	imports="$imports,M$(basename "$file")=github.com/tsuna/gohbase/pb"
done
protoc --plugin=bin/protoc-gen-go -I . -I "$gohbase" --go_out="paths=source_relative$imports:." internal/rpc/pb2/*.proto
