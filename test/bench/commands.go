package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/local/layout"
)

// commandLine is one use of the CLI. A word in capitals stands for a path or a URL.
type commandLine struct {
	line string
	// disturbs is true of one that restarts processes, and so runs only once.
	disturbs bool
}

// The first is the baseline: what it costs to start the program.
var commandLines = []commandLine{
	{line: "version"},
	{line: "validate -f SPEC"},
	{line: "render -f SPEC"},
	{line: "images -f SPEC"},
	{line: "convert -f examples/hypershift.yaml"},
	{line: "install --dry-run --image example.com/shardplane:bench"},
	{line: "local up -f SPEC --dir DIR"},
	{line: "local env --dir DIR"},
	{line: "status --dir DIR"},
	{line: "rollout status --dir DIR"},
	{line: "kubeconfig --dir DIR --user tenant"},
	{line: "join-command --dir DIR"},
	{line: "etcdctl --dir DIR --shard default -- endpoint health"},
	{line: "plan --dir DIR -f MOVED"},
	{line: "top --dir DIR --once --window 1s"},
	{line: "advise --dir DIR --window 1s"},
	{line: "diagnose --dir DIR --to NEW"},
	{line: "backup create --dir DIR --to STORE --unencrypted"},
	{line: "backup list STORE"},
	{line: "export --dir DIR --restore URL"},
	{line: "backup spec URL"},
	{line: "backup verify URL"},
	{line: "backup extract URL -n default"},
	{line: "defrag --dir DIR --shard default", disturbs: true},
	{line: "rollout restart --dir DIR --shard leases", disturbs: true},
	{line: "rotate --dir DIR --encryption-key", disturbs: true},
	{line: "restore --dir DIR --from URL --yes", disturbs: true},
	{line: "local down --dir DIR", disturbs: true},
}

// commands times the CLI on a new plane, and on one with many objects.
func (b bench) commands(ctx context.Context) error {
	spec := func(name string, more ...v1alpha1.ManagedEtcdShard) (string, error) {
		return b.editedPlane(name, func(spec *v1alpha1.HostedControlPlaneSpec) {
			spec.Etcd.Managed.Shards, spec.Configuration.ControllerManager.Flags = append(spec.Etcd.Managed.Shards, more...), idleControllers
		})
	}
	running, err := spec("commands.yaml")
	if err != nil {
		return err
	}
	moved, err := spec("commands-moved.yaml", v1alpha1.ManagedEtcdShard{Name: destination, Replicas: 1, Resources: []v1alpha1.ShardResource{{Resource: "configmaps"}}})
	if err != nil {
		return err
	}
	rows := []string{"command"}
	for _, c := range commandLines {
		rows = append(rows, c.line)
	}
	for _, count := range []int{10, fewObjects} {
		rows[0] += fmt.Sprintf("\t%d ConfigMaps\tpeak MiB", count)
		if err := b.measure(ctx, running, func(p *layout.Plane, _ time.Duration) error {
			if _, _, err := populate(ctx, p, objects(count)); err != nil {
				return err
			}
			words := map[string]string{"SPEC": running, "MOVED": moved, "DIR": string(p.Dir), "STORE": filepath.Join(b.work, fmt.Sprint("store-", count))}
			for i, c := range commandLines {
				took, err := b.timeCommand(ctx, c, words)
				if err != nil {
					return err
				}
				rows[i+1] += fmt.Sprintf("\t%s\t%.0f", took.seconds.format(2), took.peakMiB.median())
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return printTable("Seconds for each command", rows...)
}

// timeCommand notes the URL of a backup in words.
func (b bench) timeCommand(ctx context.Context, c commandLine, words map[string]string) (took usages, _ error) {
	fmt.Fprintln(os.Stderr, c.line)
	words["NEW"] = filepath.Join(b.work, "output.tar.gz")
	args := strings.Fields(c.line)
	for i, arg := range args {
		if word, found := words[arg]; found {
			args[i] = word
		}
	}
	for range b.runs {
		if err := os.RemoveAll(words["NEW"]); err != nil {
			return took, err
		}
		u, err := watch(ctx, nil, b.cli, args...)
		if err != nil {
			return took, err
		}
		if took.add(u); strings.HasPrefix(c.line, "backup create") {
			words["URL"] = u.stdout
		}
		if c.disturbs {
			break
		}
	}
	return took, nil
}
