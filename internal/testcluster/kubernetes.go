package testcluster

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/hbmr/hbmr/internal/wait"
)

// Kubernetes is a running API server with its etcd. It has no nodes, so no pod runs.
type Kubernetes struct {
	// Env has kubectl find this server, as its administrator, and no other.
	Env []string
}

const kubeconfig = `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
"contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": "apiserver.crt"}}],
"users": [{"name": "admin", "user": {"token": %q}}]}`

// StartKubernetes runs etcd and kube-apiserver from the PATH, until the test ends.
func StartKubernetes(t testing.TB) *Kubernetes {
	t.Helper()
	must(exec.LookPath("kubectl"))(t)
	dir, ports, token := t.TempDir(), must(freePorts(3))(t), rand.Text()
	write := func(name string, content []byte) string {
		check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	start := func(name string, args ...string) *process {
		server := must(startProcess(exec.CommandContext(t.Context(), name, args...), dir, name))(t)
		t.Cleanup(server.kill)
		return server
	}
	clients, peers := "http://"+loopback+":"+ports[0], "http://"+loopback+":"+ports[1]
	start("etcd", "--data-dir="+filepath.Join(dir, "etcd"), "--listen-client-urls="+clients, "--advertise-client-urls="+clients,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers)
	key := write("accounts.key", pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(must(rsa.GenerateKey(rand.Reader, 2048))(t))}))
	server := start("kube-apiserver", "--etcd-servers="+clients, "--bind-address="+loopback, "--advertise-address="+loopback, "--secure-port="+ports[2],
		"--cert-dir="+dir, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24", "--authorization-mode=RBAC",
		"--service-account-key-file="+key, "--service-account-signing-key-file="+key, "--service-account-issuer=https://localhost",
		"--token-auth-file="+write("tokens.csv", []byte(token+",admin,1,system:masters\n")))

	config := write("kubeconfig", fmt.Appendf(nil, kubeconfig, "https://"+loopback+":"+ports[2], token))
	k := &Kubernetes{Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "KUBECONFIG=" + config}}
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	check(t, server.awaitLog(ctx, "Serving securely"))
	for {
		output, err := k.Kubectl(ctx, "get", "--raw", "/readyz").CombinedOutput()
		if err == nil {
			return k
		} else if !server.running() || wait.Sleep(ctx, time.Second) != nil {
			t.Fatal(server.failure(fmt.Errorf("the API server is not ready: %w: %s", err, output)))
		}
	}
}

// Kubectl prepares that command for this server.
func (k *Kubernetes) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "kubectl", args...)
	cmd.Env = k.Env
	return cmd
}
