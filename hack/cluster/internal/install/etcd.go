package install

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
	"github.com/shardplane/shardplane/hack/cluster/internal/shell"
)

const etcdServer = "go.etcd.io/etcd/server/v3"

var etcdVersions = []string{layout.EtcdVersion, layout.NextEtcdVersion}

// buildEtcd works in a module of its own, as `go install` refuses etcd's replace directives.
func buildEtcd(ctx context.Context, home layout.Home, version string) error {
	program := home.Etcd(version)
	if exists(program) {
		return nil
	}
	log.Printf("building etcd %s", version)
	dir := filepath.Dir(program)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), etcdModule(ctx, version), 0o644); err != nil {
		return err
	}
	partial := program + ".partial"
	cmd := exec.CommandContext(ctx, "go", "build", "-C", dir, "-mod=mod", "-buildvcs=false", "-ldflags=-s", "-o", partial, etcdServer)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if err := shell.Run(cmd); err != nil {
		return err
	}
	return os.Rename(partial, program)
}

// etcdModule is the go.mod of the working directory if that requires this very etcd, because then
// most of it is compiled already. Otherwise it leaves the dependencies to etcd.
func etcdModule(ctx context.Context, version string) []byte {
	requirement := etcdServer + " v" + version + "\n"
	if path, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output(); err == nil {
		if module, err := os.ReadFile(strings.TrimSpace(string(path))); err == nil && strings.Contains(string(module), requirement) {
			return module
		}
	}
	return fmt.Appendf(nil, "module etcd\n\ngo 1.26\n\nrequire %s", requirement)
}
