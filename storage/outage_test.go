package storage

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnOutageIsOutlastedButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var trouble outage
		began, refused := time.Now(), networkError("dial", errors.New("refused"))
		wantError(t, trouble.outlast(t.Context(), fs.ErrPermission), fs.ErrPermission)
		for err := error(nil); err == nil; {
			err = trouble.outlast(t.Context(), refused)
		}
		if lasted := time.Since(began); lasted < outageTimeout || lasted > outageTimeout+2*time.Second {
			t.Errorf("it gave up after %s", lasted)
		}
	})
}

// Each reply of the NameNode is lost in its turn, after the call has had its effect.
func TestHDFSSurvivesTheLossOfAnyReply(t *testing.T) {
	t.Parallel()
	cluster, config, name := hdfsFolder(t)
	relay, data := startProxy(t, strings.TrimPrefix(cluster.HDFS, "hdfs://")), noise(1000)
	dir := resolve(t, config, "hdfs://"+relay.address+name)
	must(dir.Stat(t.Context()))(t)
	for turn := int64(1); relay.cutIn.Load() <= 0; turn++ {
		relay.cutIn.Store(turn)
		check(t, dir.Join("a").WriteFile(t.Context(), data, 0o666))
		check(t, dir.Join("a").Rename(t.Context(), dir.Join("b")))
		wantContent(t, dir.Join("b"), data)
		wantNames(t, dir, must(dir.List(t.Context()))(t), "b")
		check(t, dir.Join("b").Remove(t.Context()))
	}
}
