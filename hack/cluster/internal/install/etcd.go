package install

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/shardplane/shardplane/hack/cluster/internal/layout"
)

const etcdServer = "go.etcd.io/etcd/server/v3"

var etcdVersions = []string{layout.EtcdVersion, layout.NextEtcdVersion}

func buildEtcd(ctx context.Context, home layout.Home, version string) error {
	program := home.Etcd(version)
	if exists(program) {
		return nil
	}
	log.Printf("building etcd %s", version)
	return build(ctx, program, etcdServer, etcdModule(ctx, version))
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
