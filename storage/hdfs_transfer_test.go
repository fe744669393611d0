package storage

import (
	"testing"

	"github.com/colinmarc/hdfs/v2"

	"github.com/hbmr/hbmr/internal/auth"
)

func TestBlocksAreNeverLessProtectedThanAsked(t *testing.T) {
	asking := func(levels ...auth.Protection) *hdfsSecurity {
		return &hdfsSecurity{transfer: auth.Policy{Levels: levels}}
	}
	for name, c := range map[string]struct {
		got                     blockProtection
		level                   string
		skipsSASL, refusesPlain bool // on a privileged port
	}{
		"no security":                  {(*hdfsSecurity)(nil).protectBlocks(false, false), "", true, false},
		"only the NameNode demands it": {asking().protectBlocks(true, false), "privacy", false, false},
		"the NameNode demands more":    {asking(auth.Authentication).protectBlocks(true, false), "privacy", false, false},
		"only the site files do":       {(&hdfsSecurity{encrypted: true}).protectBlocks(false, false), "privacy", false, false},
		"integrity or better":          {asking(auth.Privacy, auth.Integrity).protectBlocks(false, false), "integrity", true, true},
		"authentication will do":       {asking(auth.Privacy, auth.Authentication).protectBlocks(false, false), "authentication", true, false},
		"an allowed fall back":         {asking(auth.Privacy).protectBlocks(false, true), "", true, false},
	} {
		var options hdfs.ClientOptions
		c.got.apply(&options)
		refusal := c.got.check("datanode:1004")
		if options.DataTransferProtection != c.level || options.SkipSaslForPrivilegedDatanodePorts != c.skipsSASL ||
			(refusal != nil) != c.refusesPlain || c.got.check("datanode:9866") != nil {
			t.Errorf("%s: got %+v, and on a privileged port %v", name, c.got, refusal)
		}
	}
}
