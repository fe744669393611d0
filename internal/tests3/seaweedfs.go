package tests3

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
)

const identities = `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
	"credentials": [{"accessKey": "` + AccessKey + `", "secretKey": "` + SecretKey + `"}]}]}`

// SeaweedFS starts a real SeaweedFS, which checks signatures. It runs the
// program that $WEED names, or else weed, and takes about 20 seconds.
func SeaweedFS(t testing.TB) *Server {
	t.Helper()
	dir := t.TempDir()
	config := filepath.Join(dir, "s3.json")
	if err := os.WriteFile(config, []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=64", "-volume.max=100", "-s3", "-s3.config=" + config, "-s3.port.iceberg=0",
	}
	ports := freePorts(t, 8)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}
	var log bytes.Buffer
	cmd := exec.Command(cmp.Or(os.Getenv("WEED"), "weed"), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &log, &log
	if err := cmd.Start(); err != nil {
		t.Fatalf("start SeaweedFS: %v; install it, or name its program in $WEED", err)
	}
	running, ended := context.WithTimeout(context.Background(), 2*time.Minute)
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it ends by being killed
		ended()
		close(done)
	}()
	stop := func() {
		_ = cmd.Process.Kill() // it may have ended
		<-done
	}
	t.Cleanup(stop)

	server := &Server{fmt.Sprintf("http://127.0.0.1:%d", ports[0])}
	for client := server.Client(t); ; time.Sleep(500 * time.Millisecond) {
		err := tryWriting(running, client)
		if err == nil {
			return server
		}
		if running.Err() != nil {
			stop()
			t.Fatalf("SeaweedFS does not serve: %v\n%s", err, &log)
		}
	}
}

// tryWriting succeeds once volumes are ready, which is well after the port opens.
func tryWriting(ctx context.Context, client *minio.Core) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err := client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{})
	if code := minio.ToErrorResponse(err).Code; err != nil && code != minio.BucketAlreadyOwnedByYou && code != minio.BucketAlreadyExists {
		return err
	}
	probe := make([]byte, 1<<20)
	if _, err := client.PutObject(ctx, Bucket, "probe", bytes.NewReader(probe), int64(len(probe)), "", "", minio.PutObjectOptions{}); err != nil {
		return err
	}
	return client.RemoveObject(ctx, Bucket, "probe", minio.RemoveObjectOptions{})
}

func freePorts(t testing.TB, n int) []int {
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close() // held until all are chosen, so that they differ
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}
