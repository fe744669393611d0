package main

import (
	"errors"
	"os"
	"strings"

	"github.com/hbmr/hbmr/internal/testproxy"
)

// latency is added to every reply in a distant row, as toxiproxy's attributes.
const latency = `{"latency": 20}`

// javaOptions is read by every JVM.
const javaOptions = "JAVA_TOOL_OPTIONS"

// moveAway has the programs that start before the call of back get their replies late.
func (l *lab) moveAway() (back func(), err error) {
	detour, err := testproxy.StartDetour(l.cluster, l.cluster.Dir)
	if err != nil {
		return nil, err
	}
	toS3, err := testproxy.Start("127.0.0.1:0", strings.TrimPrefix(l.s3.Endpoint, "http://"))
	if err != nil {
		detour.Stop()
		return nil, err
	}
	detour.Proxies = append(detour.Proxies, toS3)
	near, options := l.route, os.Getenv(javaOptions)
	l.route = route{wrapper: detour.Wrapper(), flags: []string{testproxy.ByName}, s3Endpoint: "http://" + toS3.Listen}
	err = os.Setenv(javaOptions, options+" -Djdk.net.hosts.file="+detour.Hosts)
	for _, proxy := range detour.Proxies {
		_, failure := proxy.Trouble("latency", latency)
		err = errors.Join(err, failure)
	}
	return func() {
		detour.Stop()
		l.route = near
		_ = os.Setenv(javaOptions, options) // it has taken this name before
	}, err
}

// route is how the timed programs reach the servers.
type route struct {
	wrapper    []string // before hbmr
	flags      []string // for both sides
	s3Endpoint string
}
