version: "2"

run:
  build-tags: [secure, seaweedfs, pyarrow, compat, faults, yarn, kubernetes]

linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, gochecknoinits, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usetesting, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      # Imports point down: cli, tools, source and sink, engine, hbase, formats, cell.
      rules:
        below-cli:
          files: ["!**/cmd/**", "!**/internal/cli/**", "!**/job/*.go", "!**/bench/**", "!**/internal/testproxy/*.go", "!$test"]
          deny:
            - {pkg: github.com/hbmr/hbmr/internal/cli, desc: only main calls the command line}
            - {pkg: github.com/spf13/cobra, desc: flags belong in internal/cli}
            - {pkg: github.com/spf13/pflag, desc: flags belong in internal/cli}
            - {pkg: github.com/hbmr/hbmr/internal/testcluster, desc: for tests only}
        parts:
          # An entry is a prefix: export covers exportsnapshot, and import importtsv.
          files: ["**/source/*.go", "**/sink/*.go", "!$test"]
          deny:
            - {pkg: github.com/hbmr/hbmr/rowcounter, desc: parts know no tool}
            - {pkg: github.com/hbmr/hbmr/cellcounter, desc: parts know no tool}
            - {pkg: github.com/hbmr/hbmr/copytable, desc: parts know no tool}
            - {pkg: github.com/hbmr/hbmr/export, desc: parts know no tool}
            - {pkg: github.com/hbmr/hbmr/import, desc: parts know no tool}
            - {pkg: github.com/hbmr/hbmr/completebulkload, desc: parts know no tool}
            - {pkg: github.com/hbmr/hbmr/walplayer, desc: parts know no tool}
            - {pkg: github.com/hbmr/hbmr/doctor, desc: parts know no tool}
            - {pkg: github.com/hbmr/hbmr/hashtable, desc: parts know no tool}
            - {pkg: github.com/hbmr/hbmr/synctable, desc: parts know no tool}
            - {pkg: github.com/hbmr/hbmr/verify, desc: parts know no tool}
            - {pkg: github.com/hbmr/hbmr/job, desc: parts know no tool}
            - {pkg: github.com/hbmr/hbmr/internal/rpc, desc: go through hbase}
        engine:
          files: ["**/mapreduce/*.go", "**/internal/extsort/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/hbmr/hbmr/cell$
            - github.com/hbmr/hbmr/schema$
            - github.com/hbmr/hbmr/internal/codec$
            - github.com/hbmr/hbmr/internal/extsort$
            - github.com/hbmr/hbmr/journal$
            - github.com/hbmr/hbmr/storage$
            - github.com/hbmr/hbmr/internal/wait$
          deny:
            - {pkg: github.com/hbmr/hbmr, desc: the engine knows neither RPC nor file formats}
        journal:
          files: ["**/journal/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/hbmr/hbmr/conf$
            - github.com/hbmr/hbmr/storage$
          deny:
            - {pkg: github.com/hbmr/hbmr, desc: a journal does not know what it records}
        snapshots:
          files: ["**/internal/snapshot/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/hbmr/hbmr/cell$
            - github.com/hbmr/hbmr/schema$
            - github.com/hbmr/hbmr/internal/rpc/descriptor$
            - github.com/hbmr/hbmr/storage$
            - github.com/hbmr/hbmr/internal/rpc/pb2$
          deny:
            - {pkg: github.com/hbmr/hbmr, desc: snapshots know nothing of jobs}
        hashes:
          files: ["**/internal/hashfolder/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/hbmr/hbmr/cell$
            - github.com/hbmr/hbmr/schema$
            - github.com/hbmr/hbmr/storage$
            - github.com/hbmr/hbmr/internal/seqfile$
          deny:
            - {pkg: github.com/hbmr/hbmr, desc: a hash folder knows nothing of jobs}
        launchers:
          files: ["**/internal/{bundle,kubernetes,yarn}/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/hbmr/hbmr/conf$
            - github.com/hbmr/hbmr/internal/auth$
            - github.com/hbmr/hbmr/internal/wait$
          deny:
            - {pkg: github.com/hbmr/hbmr, desc: a launcher does not know what it starts}
        cluster:
          files: ["**/hbase/*.go", "**/internal/{auth,rpc}/*.go", "**/storage/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/hbmr/hbmr/cell$
            - github.com/hbmr/hbmr/conf$
            - github.com/hbmr/hbmr/schema$
            - github.com/hbmr/hbmr/internal/codec$
            - github.com/hbmr/hbmr/internal/auth$
            - github.com/hbmr/hbmr/internal/filter$
            - github.com/hbmr/hbmr/internal/keystore$
            - github.com/hbmr/hbmr/internal/visibility$
            - github.com/hbmr/hbmr/journal$
            - github.com/hbmr/hbmr/internal/rpc
            - github.com/hbmr/hbmr/internal/wait$
          deny:
            - {pkg: github.com/hbmr/hbmr, desc: clusters and stores know nothing of jobs}
        formats:
          files:
            - "**/hfile/*.go"
            - "**/internal/{column,delimited,filter,jsonl,manifest,parquet,rowkey,seqfile,since,store,visibility,wal}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/hbmr/hbmr/hbase, desc: a format knows no cluster}
            - {pkg: github.com/hbmr/hbmr/internal/rpc, desc: a format knows no cluster}
            - {pkg: github.com/hbmr/hbmr/storage, desc: a format takes readers and writers}
            - {pkg: github.com/hbmr/hbmr/mapreduce, desc: a format knows nothing of jobs}
            - {pkg: github.com/hbmr/hbmr/source, desc: a format knows nothing of jobs}
            - {pkg: github.com/hbmr/hbmr/sink, desc: a format knows nothing of jobs}
        ground:
          files: ["**/cell/*.go", "**/conf/*.go", "**/schema/*.go", "**/loss/*.go", "**/internal/{codec,dictionary,keystore,moment}/*.go", "!$test"]
          deny:
            - {pkg: github.com/hbmr/hbmr, desc: these packages stand alone}

formatters:
  enable: [gofmt]
