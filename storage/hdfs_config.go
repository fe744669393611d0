package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/hbmr/hbmr/conf"
)

// hdfsSettings is what the site files say about one HDFS.
type hdfsSettings struct {
	nameNodes        []string
	user             string
	security         *hdfsSecurity // nil without Kerberos
	dataNodeHostname bool
	umask            fs.FileMode
	// Zero leaves these to the NameNode.
	replication, blockSize int64
}

var hostAndPort = regexp.MustCompile(`^([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?$`)

func readHDFSSettings(config *conf.Config, authority string) (s hdfsSettings, err error) {
	if authority == "" {
		return s, errors.New("hdfs:/// names no NameNode and fs.defaultFS is not HDFS; write hdfs://HOST:PORT/PATH or give --conf")
	}
	if !hostAndPort.MatchString(authority) {
		return s, errors.New("an hdfs:// URL takes a nameservice or HOST:PORT, and no user; set HADOOP_USER_NAME for that")
	}
	if s.security, err = readHDFSSecurity(config); err != nil {
		return s, err
	}
	s.user, s.dataNodeHostname = conf.HadoopUser(), config.Bool("dfs.client.use.datanode.hostname", false)
	if s.nameNodes, err = nameNodes(config, authority); err != nil {
		return s, err
	}
	if s.replication, err = config.Int("dfs.replication", 0); err != nil {
		return s, err
	}
	if s.replication < 0 || s.replication > math.MaxInt16 {
		return s, fmt.Errorf("dfs.replication is %d, which is not a number of copies", s.replication)
	}
	if s.blockSize, err = parseBlockSize(config.Get("dfs.blocksize", config.Get("dfs.block.size", "0"))); err != nil {
		return s, err
	}
	s.umask, err = parseUmask(config.Get("fs.permissions.umask-mode", "022"))
	return s, err
}

// nameNodes returns the addresses of a nameservice, or else of a host.
func nameNodes(config *conf.Config, authority string) ([]string, error) {
	host := authority
	if name, _, err := net.SplitHostPort(authority); err == nil {
		host = name
	}
	ids := strings.FieldsFunc(config.Get("dfs.ha.namenodes."+host, ""), func(r rune) bool { return r == ',' })
	if len(ids) == 0 {
		return []string{withPort(config.Get("dfs.namenode.rpc-address."+authority, authority))}, nil
	}
	addresses := make([]string, len(ids))
	for i, id := range ids {
		key := "dfs.namenode.rpc-address." + host + "." + strings.TrimSpace(id)
		address := config.Get(key, "")
		if address == "" {
			return nil, fmt.Errorf("the nameservice %s lacks %s; give the cluster's hdfs-site.xml with --conf", host, key)
		}
		addresses[i] = withPort(address)
	}
	return addresses, nil
}

func withPort(address string) string {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return address + ":8020"
	}
	return address
}

// parseBlockSize takes Hadoop's binary suffixes, as in 128m.
func parseBlockSize(text string) (int64, error) {
	const checksumChunk = 512
	digits, shift := text, 10*(1+strings.Index("kmgt", strings.ToLower(text[len(text)-1:])))
	if shift > 0 {
		digits = text[:len(text)-1]
	}
	n, err := strconv.ParseUint(digits, 10, 62-shift)
	if size := int64(n) << shift; err == nil && size%checksumChunk == 0 {
		return size, nil
	}
	return 0, fmt.Errorf("dfs.blocksize is %q; give a multiple of 512, such as 134217728 or 128m", text)
}

var umaskClause = regexp.MustCompile(`^([ugoa]*)=([rwx]*)$`)

// parseUmask takes the bits to clear, as in 027, or the rights to keep, as in
// u=rwx,g=rx,o=.
func parseUmask(text string) (fs.FileMode, error) {
	if mask, err := strconv.ParseUint(text, 8, 9); err == nil {
		return fs.FileMode(mask), nil
	}
	bits := map[rune]fs.FileMode{'u': 0o700, 'g': 0o070, 'o': 0o007, 'a': 0o777, 'r': 0o444, 'w': 0o222, 'x': 0o111}
	union := func(letters string) (mode fs.FileMode) {
		for _, letter := range letters {
			mode |= bits[letter]
		}
		return mode
	}
	mask := fs.ModePerm
	for clause := range strings.SplitSeq(text, ",") {
		parts := umaskClause.FindStringSubmatch(strings.TrimSpace(clause))
		if parts == nil {
			return 0, fmt.Errorf("fs.permissions.umask-mode is %q; write it as 022 or u=rwx,g=rx,o=rx", text)
		}
		who := union(parts[1])
		if who == 0 {
			who = fs.ModePerm
		}
		mask = (mask | who) &^ (who & union(parts[2]))
	}
	return mask, nil
}
