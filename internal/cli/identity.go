package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

const (
	// tuningFlags may change between a job's runs, since its result does not depend on them.
	tuningFlags = "resume work-dir timeout checkpoint parallel mappers bandwidth split-size memory map-output-codec rate rpc-compression " +
		"json quiet verbose metrics-file conf zk bootstrap fs keytab principal peer.keytab peer.principal allow max-errors"
	// subjectFlags tell one job from another, as its arguments do. A change in any
	// other flag is a change of the same job.
	subjectFlags = "new.name peer.adr peer.bootstrap peer.conf hfile-output rootdir peer.rootdir snapshot table target copy-from copy-to " +
		"startrow stoprow prefix range row-prefixes families since-file sourcezkcluster targetzkcluster"
	// subjectKeys find the cluster and its files.
	subjectKeys = "hbase.zookeeper.quorum hbase.client.zookeeper.quorum hbase.zookeeper.property.clientPort zookeeper.znode.parent " +
		"hbase.client.bootstrap.servers hbase.masters fs.defaultFS " + outputPrefix + "quorum"
)

// identify returns the words that name the job, and the others that decide its result.
func (a *app) identify(command *cobra.Command) (subject, options []string) {
	subject = slices.Concat([]string{command.CommandPath(), a.folderThatMatters()}, a.line.positionals)
	for key := range strings.FieldsSeq(subjectKeys) {
		subject = append(subject, a.config.Get(key, ""))
	}
	byName := slices.SortedStableFunc(slices.Values(a.line.options), func(a, b option) int { return strings.Compare(a.name, b.name) })
	for _, o := range byName {
		word := strings.TrimSuffix("--"+o.name+"="+o.value, "=")
		switch flag := command.Flag(o.name); {
		case flag == nil || flag.Annotations[unused] != nil || o.isSecret() || slices.Contains(strings.Fields(tuningFlags), o.name):
		case slices.Contains(strings.Fields(subjectFlags), o.name):
			subject = append(subject, word)
		default:
			options = append(options, word)
		}
	}
	// A tool's own keys can come from a site file too.
	for _, key := range slices.Sorted(slices.Values(a.config.Keys())) {
		o := option{name: "-D" + key, value: a.untrimmed(key)}
		switch {
		case !matchesKey(a.javaKeys[command].used, key) || o.isSecret():
		case strings.HasSuffix(key, ".output") || key == scanRowStartKey || key == scanRowStopKey:
			subject = append(subject, o.name+"="+o.value)
		default:
			options = append(options, o.name+"="+o.value)
		}
	}
	return subject, options
}

// folderThatMatters returns the current folder, if a path can be relative to it.
func (a *app) folderThatMatters() string {
	isRelative := func(word string) bool {
		return strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../") || word == "."
	}
	bare, err := a.files.Resolve("name")
	if (err != nil || bare.Scheme() != "file") && !slices.ContainsFunc(a.line.positionals, isRelative) &&
		!slices.ContainsFunc(a.line.options, func(o option) bool { return isRelative(o.value) }) {
		return ""
	}
	folder, _ := os.Getwd() // without one, no relative path resolves
	return folder
}
