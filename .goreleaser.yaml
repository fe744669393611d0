# Run by `make dist`. Go stamps the version and the commit from Git.
version: 2
project_name: hbmr

before:
  hooks:
    - go run ./internal/cli/cmd/manual package bin/manual

builds:
  - main: ./cmd/hbmr
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true, -pgo=cmd/hbmr/cpu.pgo]
    ldflags: [-s -w -funcalign=64]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - wrap_in_directory: true
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/*
      - {src: bin/manual/man/*, dst: man, strip_parent: true}
      - {src: bin/manual/completions/*, dst: completions, strip_parent: true}

nfpms:
  - formats: [deb, rpm]
    file_name_template: "{{ .ConventionalFileName }}"
    description: Count, copy, export and load HBase tables, without a JVM
    homepage: https://github.com/hbmr/hbmr
    maintainer: The hbmr project
    license: Apache-2.0
    section: database
    contents:
      - {src: bin/manual/man/*, dst: /usr/share/man/man1/}
      - {src: bin/manual/completions/hbmr.bash, dst: /usr/share/bash-completion/completions/hbmr}
      - {src: bin/manual/completions/hbmr.fish, dst: /usr/share/fish/vendor_completions.d/hbmr.fish}
      - {src: bin/manual/completions/_hbmr, dst: /usr/share/zsh/vendor-completions/_hbmr, packager: deb}
      - {src: bin/manual/completions/_hbmr, dst: /usr/share/zsh/site-functions/_hbmr, packager: rpm}
      - {src: LICENSE, dst: /usr/share/doc/hbmr/copyright, packager: deb}
      - {src: LICENSE, dst: /usr/share/licenses/hbmr/LICENSE, type: license, packager: rpm}
      - {src: README.md, dst: /usr/share/doc/hbmr/README.md}
      - {src: CHANGELOG.md, dst: /usr/share/doc/hbmr/CHANGELOG.md}
      - {src: docs/*, dst: /usr/share/doc/hbmr/docs/}

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "{{ incpatch .Version }}-dev.{{ .ShortCommit }}"

changelog:
  disable: true
