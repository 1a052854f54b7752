package local

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane"
)

// suppliedFiles stand in for the Secret that an unmanaged plane names.
type suppliedFiles struct {
	item  credentials.Item
	files credentials.Files
}

// readSupplied reads the files in from, and tries them on every shard: the first start fixes the
// endpoints for good, so a wrong one must be caught before it.
func readSupplied(ctx context.Context, dir layout.Dir, p *plane.Plane, from string) (*suppliedFiles, error) {
	item, unmanaged := credentials.Supplied(p)
	if !unmanaged {
		return nil, nil
	}
	if len(validation.IsDNS1123Subdomain(item.Name)) > 0 || credentials.Reserved(p, item.Name) {
		return nil, fmt.Errorf("spec.etcd.unmanaged.tls.clientSecret.name: %q is no Secret's name, or is that of the plane's own keys; choose another", item.Name)
	}
	need := fmt.Sprintf("give --etcd-tls-dir a directory with the files of Secret %s: %s", item.Name, strings.Join(item.Files, ", "))
	if from == "" {
		have, err := dir.PKI().Get(ctx, item)
		if err == nil && len(have) < len(item.Files) {
			err = fmt.Errorf("unmanaged etcd needs a client certificate; %s", need)
		}
		return nil, err
	}
	files := credentials.Files{}
	for _, name := range item.Files {
		data, err := os.ReadFile(filepath.Join(from, name))
		if err != nil {
			return nil, fmt.Errorf("%w; %s", err, need)
		}
		files[name] = data
	}
	tls, err := etcdcluster.ClientTLS(files[credentials.SuppliedCA], files[item.Files[0]], files[item.Files[1]])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	for _, s := range p.Shards {
		cluster := etcdcluster.Cluster{TLS: tls}
		for _, url := range s.Endpoints {
			cluster.Members = append(cluster.Members, etcdcluster.Member{ClientURL: url})
		}
		if err := cluster.CheckServing(ctx, nil); err != nil {
			return nil, fmt.Errorf("shard %s: %w; check its endpoint and the files in %s", s.Name, err, from)
		}
	}
	return &suppliedFiles{item: item, files: files}, nil
}

func (s *suppliedFiles) store(ctx context.Context, dir layout.Dir) error {
	have, err := dir.PKI().Get(ctx, s.item)
	switch {
	case err != nil:
		return err
	case have == nil:
		return dir.PKI().Create(ctx, s.item, s.files)
	}
	return dir.PKI().Update(ctx, s.item, s.files)
}
