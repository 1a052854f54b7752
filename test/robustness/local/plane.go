// Package local makes a local plane the target of the robustness suite. It acts on the plane
// only as a user would, through the CLI, and needs Linux.
package local

import (
	"bytes"
	"context"
	_ "embed" // for the spec
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/status"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/robustness"
	"github.com/shardplane/shardplane/test/robustness/traffic"
)

// Spec is the plane that Target and Recipes describe.
//
//go:embed plane.yaml
var Spec string

// Quota is that of each shard of Spec. It is small, so that a shard fills quickly.
const Quota = "32Mi"

// The shards of Spec.
const (
	Persistent = "default"
	Memory     = "memory"
	Single     = "events"
	// Custom is that of a Routed plane.
	Custom = "custom"
)

const apiServer, supervisor = "kube-apiserver", "supervisor"

// Plane is a directory, and the program that runs it.
type Plane struct {
	CLI, Dir string
	// Layout, if set, takes the place of Spec.
	Layout *Layout
	// AutoRouter takes the router away that a Layout has.
	AutoRouter bool
	// Routed adds the shard Custom to Spec, and so the router.
	Routed bool
	// Compressed shortens its long timers. The CLI must have been built with failpoints.
	Compressed bool
	// Deaths follows Dir. Target and the faults need it.
	Deaths *deaths.Watch
}

// Run calls the CLI on the plane, and returns its output. A file called - is its spec.
func (p Plane) Run(ctx context.Context, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	spec, err := p.spec()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, p.CLI, append(args, "--dir", p.Dir)...)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(spec), &stderr, 30*time.Second
	cmd.Env = append(cmd.Environ(), "SHARDPLANE_FAILPOINTS="+p.failpoints())
	if p.Compressed {
		cmd.Env = append(cmd.Env, "SHARDPLANE_PERIOD="+robustness.Period.String(), "SHARDPLANE_RENEW_ALWAYS=1")
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("shardplane %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return out, nil
}

func (p Plane) spec() ([]byte, error) {
	text := Spec
	if p.Layout != nil {
		text = p.Layout.spec()
	} else if p.Routed {
		text += "      - {name: " + Custom + ", resources: [{apiGroup: example.com, resource: '*'}], replicas: 3, quota: " + Quota + "}\n"
	}
	var hcp v1alpha1.HostedControlPlane
	if err := yaml.Unmarshal([]byte(text), &hcp); err != nil {
		return nil, err
	}
	if p.AutoRouter {
		hcp.Spec.Etcd.Router = v1alpha1.RouterAuto
	}
	if p.Compressed {
		robustness.CompressTime(&hcp.Spec)
	}
	return yaml.Marshal(hcp)
}

// Up has the plane serve its spec.
func (p Plane) Up(ctx context.Context) error {
	_, err := p.Run(ctx, "local", "up", "-f", "-", "--timeout=5m")
	return err
}

// Down stops the plane.
func (p Plane) Down(ctx context.Context) error {
	_, err := p.Run(ctx, "local", "down")
	return err
}

// Target describes the plane once it is up.
func (p Plane) Target() (robustness.Target, error) {
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(p.Dir, "kubeconfig"))
	shards := []robustness.Shard{
		{Name: Persistent, Kinds: []traffic.Kind{traffic.ConfigMaps}},
		{Name: Memory, InMemory: true, Kinds: []traffic.Kind{traffic.Leases, traffic.PodTemplates}},
		{Name: Single, InMemory: true, Kinds: []traffic.Kind{traffic.Events}},
	}
	if p.Layout != nil {
		shards = p.Layout.shards()
	} else if p.Routed {
		shards = append(shards, robustness.Shard{Name: Custom, Kinds: []traffic.Kind{traffic.Widgets}})
	}
	target := robustness.Target{
		Config:  config,
		Shards:  shards,
		Healed:  p.Healed,
		Deaths:  p.Deaths.Check,
		Members: p.hashes,
		APIServers: func(ctx context.Context) (string, error) {
			pid, err := p.PID(ctx, apiServer)
			return fmt.Sprint("process ", pid), err
		},
	}
	if p.Compressed {
		target.Compactions = p.compactions
	}
	return target, err
}

// Healed returns nil if the plane is available and not degraded, and every member is healthy.
func (p Plane) Healed(ctx context.Context) error {
	s, err := p.status(ctx)
	if err != nil {
		return err
	}
	if !meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionAvailable) || !meta.IsStatusConditionFalse(s.Conditions, v1alpha1.ConditionDegraded) {
		err = errors.New(describe(s))
	}
	for _, shard := range s.Shards {
		if shard.Problem != "" || slices.ContainsFunc(shard.Members, func(m status.Member) bool { return !m.Healthy }) {
			err = errors.Join(err, fmt.Errorf("shard %s is not whole: %s", shard.Name, shard.Problem))
		}
	}
	return err
}

func describe(s status.Plane) string {
	var conditions []string
	for _, c := range s.Conditions {
		conditions = append(conditions, strings.TrimSpace(fmt.Sprintf("%s=%s %s %s", c.Type, c.Status, c.Reason, c.Message)))
	}
	return strings.Join(conditions, "\n")
}

func (p Plane) status(ctx context.Context) (s status.Plane, err error) {
	out, err := p.Run(ctx, "status", "-o", "json")
	if err == nil {
		err = json.Unmarshal(out, &s)
	}
	return s, err
}

// PID returns that of a process, by its name in the status.
func (p Plane) PID(ctx context.Context, process string) (int, error) {
	s, err := p.status(ctx)
	if pid := pidIn(s, process); pid != 0 {
		return pid, nil
	}
	return 0, errors.Join(fmt.Errorf("%s does not run", process), err)
}
