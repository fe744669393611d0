#!/bin/sh
# Runs against the cluster in HBASE_CONF_DIR, which has a table named demo.
set -eu

show() {
	printf '\n$ hbmr %s\n' "$*"
	bin/hbmr "$@"
}

show rowcounter demo
show cellcounter demo --top 3 --quiet
show copytable demo --new.name copies:demo
show tables
show rowcounter copies:demo --quiet --expectedCount "$(bin/hbmr rowcounter demo --quiet)"
