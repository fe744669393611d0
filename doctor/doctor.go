// Package doctor finds out whether the tools will work against a cluster, and
// if not, why. It changes no table and leaves nothing behind.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/hbmr/hbmr/conf"
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/internal/auth"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// checkTimeout bounds each check, where a job would be patient.
const checkTimeout = 30 * time.Second

// Status is a check's verdict.
type Status string

const (
	// OK means that it works.
	OK Status = "ok"
	// No means that something does not work which a job can do without.
	No Status = "no"
	// Failed means that jobs will fail, or may.
	Failed Status = "failed"
)

// Finding is one check's result.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
}

// Options says what to examine.
type Options struct {
	Config *conf.Config
	Files  *storage.Resolver
	// Connect and FindRoot reach the cluster and its files as the tools do.
	Connect  func(context.Context) (*hbase.Client, error)
	FindRoot func(context.Context, *hbase.Client) (storage.Path, error)
	// Table is the one whose rights and files are checked; nil is the first.
	Table *schema.TableName
	Log   *slog.Logger
}

// Run makes the checks in order, and leaves out those that a failure has made pointless.
func Run(ctx context.Context, options Options) []Finding {
	e := &examination{Options: options}
	e.configuration()
	answers, entryPoints := hbase.AskZooKeepers(ctx, e.Config)
	e.noteHealth(answers)
	if !e.check(ctx, "login", Failed, e.login) || len(answers) > 0 && !slices.ContainsFunc(answers, func(h hbase.Health) bool { return h.Err == nil }) {
		return e.findings
	}
	if !e.check(ctx, "cluster", Failed, e.connect) {
		for _, address := range entryPoints {
			e.check(ctx, "port", Failed, func(ctx context.Context) (string, error) { return dial(ctx, address) })
		}
		return e.findings
	}
	e.noteHealth(e.servers)
	hasTable := e.check(ctx, "table", e.tableMatters(), e.chooseTable)
	if hasTable {
		e.check(ctx, "rights", e.tableMatters(), e.rights)
	}
	e.check(ctx, "files", No, e.findRoot)
	if hasTable {
		e.check(ctx, "--direct", No, e.direct)
		e.check(ctx, "--bulkload", No, e.bulkLoad)
	}
	return e.findings
}

// examination is one run: each check leaves what the later ones need.
type examination struct {
	Options
	findings []Finding

	client   *hbase.Client
	servers  []hbase.Health
	name     schema.TableName
	families []schema.Family // none if the user may not see the schema
	lacks    []hbase.Right
	root     storage.Path
	rootErr  error
}

// check notes a finding, whose status is otherwise if run fails, and reports whether it passed.
func (e *examination) check(ctx context.Context, name string, otherwise Status, run func(context.Context) (string, error)) bool {
	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, fmt.Errorf("no answer in %s", checkTimeout))
	defer cancel()
	detail, err := run(ctx)
	e.note(name, otherwise, detail, err)
	return err == nil
}

func (e *examination) note(name string, otherwise Status, detail string, err error) {
	finding := Finding{name, OK, detail}
	if err != nil {
		finding = Finding{name, otherwise, strings.Join(strings.Fields(err.Error()), " ") + networkAdvice(err)}
	}
	e.findings = append(e.findings, finding)
}

func networkAdvice(err error) string {
	if _, found := errors.AsType[*net.DNSError](err); found {
		return "; this machine has to know that name, from DNS or /etc/hosts"
	}
	if failure, found := errors.AsType[*net.OpError](err); found && failure.Op == "dial" {
		return "; check that the server runs, and that no firewall closes its port"
	}
	return ""
}

func (e *examination) noteHealth(answers []hbase.Health) {
	for _, answer := range answers {
		e.note(answer.Role, Failed, answer.Address, answer.Err)
	}
}

func (e *examination) configuration() {
	detail := "no site files; flags and defaults apply"
	if files := e.Config.Files(); len(files) > 0 {
		detail = strings.Join(files, ", ")
	}
	e.note("configuration", Failed, detail, nil)
}

func (e *examination) login(ctx context.Context) (string, error) {
	if kerberos, err := auth.HBaseEnabled(e.Config); err != nil || !kerberos {
		return conf.HadoopUser() + ", without Kerberos", err
	}
	login, err := auth.NewLogin(ctx, e.Config, e.Log)
	if err != nil {
		return "", err
	}
	return login.String() + ", with Kerberos", nil
}

func (e *examination) connect(ctx context.Context) (_ string, err error) {
	if e.client, err = e.Connect(ctx); err != nil {
		return "", err
	}
	var version string
	version, e.servers, err = e.client.AskServers(ctx)
	return fmt.Sprintf("HBase %s at %s, with the id %s", version, e.client, e.client.ID()), err
}

func dial(ctx context.Context, address string) (string, error) {
	socket, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", fmt.Errorf("%s: %w", address, err)
	}
	return address + " takes connections", socket.Close()
}
