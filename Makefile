# A target fetches what it needs besides Go, a JDK and Maven, or else names it.
CLUSTER = go run ./internal/testcluster/cmd/cluster
GOLANGCI_LINT = github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0

# Property tests repeat one run. Try others with, say: make test RAPID_SEED=2
export RAPID_SEED ?= 1

.PHONY: build dist reference profile demo test cluster bench bench-wide lint compat faults faults-race race-binary test-secure test-yarn test-kubernetes test-seaweedfs test-pyarrow proto need-go need-java

# The profile is not named default.pgo, or tests would compile everything twice.
# Without the alignment, the speed of Snappy's assembly changes from build to build.
build: need-go
	CGO_ENABLED=0 go build -trimpath -pgo=cmd/hbmr/cpu.pgo -ldflags=-funcalign=64 -o bin/hbmr ./cmd/hbmr

# Archives, packages and checksums, in dist. A commit without a tag gives a snapshot.
dist: need-go
	@command -v goreleaser >/dev/null || { echo "GoReleaser is missing: install version 2.11 or later." >&2; exit 1; }
	goreleaser release --clean $(if $(shell git tag --points-at HEAD),--skip=publish,--snapshot)

reference: need-go
	go run ./internal/cli/cmd/manual reference docs/reference.md

# Run this after changing a hot loop.
profile: need-go
	sh scripts/profile.sh

demo: need-java build
	$(CLUSTER) -standalone -- sh scripts/demo.sh

# The packages take turns on one pair of clusters, since some tests kill a server.
test: need-go need-java
	$(CLUSTER) -- go test -count=1 -p 1 -parallel 4 -timeout 20m ./...

cluster: need-java build
	$(CLUSTER)

# ROWS picks rows by name or pattern, as in: make bench ROWS='count*,copy'
bench: need-java build
	go run ./bench -rows '$(ROWS)' $(if $(ROWS),,-chart docs/performance.svg)

# Other shapes, formats and tools. Its rows with latency need Linux.
bench-wide: need-java build
	CGO_ENABLED=0 go build -trimpath -o bin/copyjob ./bench/copyjob
	go run ./bench -wide -runs 1 -rows '$(ROWS)'

lint: need-go
	go vet ./...
	go run $(GOLANGCI_LINT) run ./...

# Fetches and starts older releases of HBase, which need JDK 17 in the folder JDK17.
export JDK17 ?= $(firstword $(wildcard /usr/lib/jvm/*17*))
compat: need-go need-java
	go test -count=1 -tags compat -timeout 30m -run Compat ./internal/cli

# Needs Linux, for a private mount namespace. RUN picks faults by name, as in: make faults SEED=2 RUN=frozen
SEED ?= 1
faults: need-java build
	cd internal/faults && go test -v -tags faults -timeout 2h -run 'TestEveryFault/($(RUN))' \
		-exec 'unshare --map-current-user --keep-caps --mount' -seed $(SEED)

# A few of those runs, with the race detector in the binary. Needs a C compiler.
faults-race: need-java race-binary
	cd internal/faults && go test -v -tags faults -timeout 20m -run TestSelection -hbmr ../../bin/hbmr-race -seed $(SEED)

race-binary: need-go
	CGO_ENABLED=1 go build -race -o bin/hbmr-race ./cmd/hbmr

# Kerberos at its other two levels, with TLS, and past a ticket's lifetime.
test-secure: need-go need-java
	go test -count=1 -timeout 20m -tags secure -run TestSecure ./internal/cli

# Needs Linux: YARN listens on every address, so the tests run in a network namespace with only loopback.
test-yarn: need-go need-java
	go test -count=1 -tags yarn -timeout 45m -run TestYARN ./internal/cli

# Needs etcd, kube-apiserver and kubectl on the PATH.
test-kubernetes: need-go need-java
	go test -count=1 -tags kubernetes -timeout 20m -run TestKubernetes ./internal/cli

# Needs SeaweedFS: weed on the PATH, or WEED set to it.
test-seaweedfs: need-go need-java
	$(CLUSTER) -- go test -count=1 -p 1 -tags seaweedfs -run SeaweedFS ./storage ./internal/cli

# Needs a Python with pyarrow: python3, or PYTHON set to it.
test-pyarrow: need-go
	go test -count=1 -tags pyarrow -run '(?i)pyarrow' ./internal/parquet

# Needs protoc.
proto: need-go
	internal/rpc/pb2/generate.sh

need-go:
	@command -v go >/dev/null || { echo "Go is missing: install Go 1.27 or later." >&2; exit 1; }

need-java:
	@command -v javac >/dev/null || { echo "Java is missing: install JDK 25." >&2; exit 1; }
	@command -v mvn >/dev/null || { echo "Maven is missing: install Maven 3.10." >&2; exit 1; }
