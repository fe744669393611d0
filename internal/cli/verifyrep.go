package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/source"
	"github.com/hbmr/hbmr/verify"
	"github.com/hbmr/hbmr/verifyrep"
)

const (
	// verifyRepPrefix marks the properties that Java applies to the peer alone.
	verifyRepPrefix = "verifyrep.peer."
	peerTableKey    = "verifyrep.peerTableName"
)

type verifyRepCommand struct {
	cells                        selectionFlags
	peer                         peerFlags
	job                          jobFlags
	allow                        loss.Allowed
	peerTable, delimiter         string
	sourceSnapshot, peerSnapshot string
	peerFS, peerRoot             string
	tries, sleep, exponent       int
}

func newVerifyRep(a *app) *cobra.Command {
	c := &verifyRepCommand{}
	command := &cobra.Command{
		Use:     "verifyrep PEER TABLE",
		Aliases: []string{"VerifyReplication"},
		Short:   "Compare a table with its replica, as Java's VerifyReplication does",
		Long: `Compare a table with its replica on PEER: a replication peer's id, or a cluster key.
Print each row that differs, and exit 4 if there is one. As in Java, only the newest version of a column counts unless --versions is given.`,
		Example: `  hbmr verifyrep 1 shop:orders --starttime 2h --endtime 1h
  hbmr verifyrep zk2:2181:/hbase shop:orders --recompareSleep 1000 --recompareTries 3`,
		Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error { return c.run(command.Context(), a, args) },
	}
	flags := command.Flags()
	c.cells.registerJavaScan(a, flags)
	c.job.register(command)
	flags.BoolVar(&c.cells.Raw, "raw", false, "also compare delete markers and the cells that they hide")
	flags.Func("row-prefixes", "only rows that start with one of these, taken as they are (`A,B`)", func(text string) error {
		for prefix := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			c.cells.Ranges = append(c.cells.Ranges, cell.PrefixRange([]byte(prefix)))
		}
		return nil
	})
	flags.StringVar(&c.delimiter, "delimiter", "", "print this `TEXT` around each row key")
	nameFlag(flags, &c.peerTable, "peerTableName", "the peer's `TABLE` (default the same name)")
	c.peer.registerBootstrap(flags, "peer")
	flags.StringArrayVar(&c.peer.paths, "peer.conf", nil, "the peer's site files (`DIR|FILE`)")
	numberFlag(flags, &c.tries, "recompareTries", "", 0, "read a row that differs again, up to `N` times")
	for _, name := range []string{"recompareSleep", "recomparesleep"} {
		numberFlag(flags, &c.sleep, name, "", 0, "wait `MILLISECONDS` before the first of those tries; implies one")
	}
	flags.Lookup("recomparesleep").Hidden = true
	numberFlag(flags, &c.exponent, "recompareBackoffExponent", "", 0, "each try waits 2 to the power of `N` times longer (default twice)")
	nameFlag(flags, &c.sourceSnapshot, "sourceSnapshotName", "read this `SNAPSHOT` of the table, in place")
	nameFlag(flags, &c.peerSnapshot, "peerSnapshotName", "read this `SNAPSHOT` on the peer, in place")
	nameFlag(flags, &c.peerFS, "peerFSAddress", "the file system of the peer's snapshot (`URL`)")
	nameFlag(flags, &c.peerRoot, "peerHBaseRootAddress", "the root directory of the peer's snapshot (`PATH`)")
	allowFlag(flags, &c.allow)
	unusedFlags(flags, "batch", "recompareThreads", "sourceSnapshotTmpDir", "peerSnapshotTmpDir")
	a.acceptKeys(command, javaKeys{used: []string{verifyRepPrefix, peerTableKey}, refused: []string{"verifyrep."}})
	return command
}

func (c *verifyRepCommand) run(ctx context.Context, a *app, args []string) error {
	if c.peerSnapshot == "" && c.peerFS+c.peerRoot != "" {
		return usagef("--peerFSAddress and --peerHBaseRootAddress say where a snapshot is; give --peerSnapshotName too")
	}
	table, err := tableArgument(args[1])
	if err != nil {
		return err
	}
	options := verify.Options{Allow: c.allow, Recheck: verify.Recheck{
		Tries: max(c.tries, min(c.sleep, 1)), Delay: time.Duration(min(c.sleep, math.MaxInt32)) * time.Millisecond,
		Growth: math.Exp2(float64(max(c.exponent, 1))),
	}}
	if options.Selection, err = c.cells.selection(); err != nil {
		return err
	}
	settings, err := c.job.settings(a)
	if err != nil {
		return err
	}
	if options.Target.Table, err = c.openPeer(ctx, a, args[0], table); err != nil {
		return err
	}
	if options.Source.Table, err = c.openSource(ctx, a, table); err != nil {
		return err
	}
	out := bufio.NewWriter(a.Out)
	if !a.json {
		options.OnRow = func(row verify.Row) error {
			_, err := fmt.Fprintf(out, "%s, rowkey=%s\n", verifyrep.CounterOf(row.Kind), c.delimited(row.Key))
			return err
		}
	}
	if a.verbose {
		options.OnEqualRow = func(key []byte, _ int64) error {
			a.log.Debug("Good row key: " + c.delimited(key))
			return nil
		}
	}

	var result verifyrep.Result
	err = a.runJob(settings, func(settings mapreduce.Settings) (mapreduce.Report, error) {
		options.Settings = settings
		result, err = verifyrep.Run(ctx, options)
		return result.Report, cmp.Or(err, out.Flush())
	})
	if err != nil || settings.DryRun {
		return err
	}
	rows := struct {
		Good int64 `json:"good_rows"`
		Bad  int64 `json:"bad_rows"`
	}{result.Rows.Equal, result.Rows.Differences()}
	if err := a.result(rows, func(io.Writer) {}); err != nil || rows.Bad == 0 {
		return err
	}
	return exitError{exitDifference, fmt.Errorf("%d rows of %s differ on the peer; hbmr verify --repair mends them", rows.Bad, table)}
}

func (c *verifyRepCommand) delimited(key []byte) string {
	return c.delimiter + cell.Escape(key) + c.delimiter
}

func (c *verifyRepCommand) openSource(ctx context.Context, a *app, name schema.TableName) (source.Table, error) {
	if c.sourceSnapshot == "" {
		return a.openTable(ctx, name.String(), &fileFlags{})
	}
	table, err := a.openSnapshot(ctx, c.sourceSnapshot, "")
	if err == nil && table.Name != name {
		return table, fmt.Errorf("the snapshot %s is of %s, not of %s; name the same table in both", c.sourceSnapshot, table.Name, name)
	}
	return table, err
}

func (c *verifyRepCommand) openPeer(ctx context.Context, a *app, peer string, name schema.TableName) (table source.Table, err error) {
	if table.Name, err = tableArgument(cmp.Or(c.peerTable, a.config.Get(peerTableKey, ""), name.String())); err != nil {
		return table, err
	}
	config, err := c.peerConfig(ctx, a, peer)
	if err != nil {
		return table, err
	}
	if c.peerSnapshot == "" {
		table.Client, err = a.connect(ctx, config)
		return table, err
	}
	if c.peerFS != "" {
		config.Set("fs.defaultFS", c.peerFS)
	}
	err = a.onPeer(config, func() (err error) {
		table, err = a.openSnapshot(ctx, c.peerSnapshot, c.peerRoot)
		return err
	})
	return table, err
}

// peerConfig takes a cluster key, which has a colon, or else a peer's id.
func (c *verifyRepCommand) peerConfig(ctx context.Context, a *app, peer string) (*conf.Config, error) {
	if c.peer.bootstrap != "" { // PEER could only lead to a ZooKeeper
		return c.peer.loadAs(a, "PEER", verifyRepPrefix)
	}
	if c.peer.key = peer; strings.Contains(peer, ":") {
		return c.peer.loadAs(a, "PEER", verifyRepPrefix)
	}
	client, err := a.connect(ctx, a.config)
	if err != nil {
		return nil, err
	}
	found, err := client.ReplicationPeer(ctx, peer)
	if err == nil && found.ClusterKey == "" {
		err = fmt.Errorf("the replication peer %q is not a cluster", peer)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; give a cluster key, HOST:PORT:/ZNODE, in place of the id", err)
	}
	c.peer.key = found.ClusterKey
	config, err := c.peer.loadAs(a, "the replication peer "+peer, verifyRepPrefix)
	if err != nil {
		return nil, err
	}
	given := a.config.Keys()
	for key, value := range found.Properties {
		if !slices.Contains(given, verifyRepPrefix+key) {
			config.Set(key, value)
		}
	}
	return config, nil
}
