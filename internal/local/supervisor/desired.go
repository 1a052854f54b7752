package supervisor

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/apiserver/serverconfig"
	"github.com/shardplane/shardplane/internal/atomicfile"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/resize"
	"github.com/shardplane/shardplane/internal/failpoint"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/support/shard"
)

// desired is what should run. It is replaced whole, and never changed.
type desired struct {
	*layout.Plane
	release     layout.Release
	annotations layout.Annotations
	keys        *credentials.State
	keyring     encryption.Keyring
	// hosted is the Basis of the objects for workers.
	hosted string
	// fingerprints has, for each process, a hash of all that it reads only when it starts.
	fingerprints map[string]string
	// other is the same on the other side of a move's commit, while anything of that is to run.
	other *desired
}

// shard returns one that the plane is known to have.
func (d *desired) shard(name string) shard.Shard {
	s, _ := d.Shard(name)
	return s
}

// amend lets change edit the record and the ports of the running plane, saves the record, and
// makes the result what should run. It also takes up the newest spec.
func (s *supervisor) amend(ctx context.Context, change func(*layout.Plane) error) error {
	s.amending.Lock()
	defer s.amending.Unlock()
	want, err := s.reload(ctx, s.want().release, change)
	if err == nil {
		s.update(func() {
			s.adopt(want)
			s.announce()
		})
	}
	return err
}

// reload is load for a plane that runs, whose processes must stay on the ports that they have.
// The caller holds amending until the result is in place.
func (s *supervisor) reload(ctx context.Context, release layout.Release, change func(*layout.Plane) error) (*desired, error) {
	if err := s.dir.KeepPorts(s.want().Ports); err != nil {
		return nil, err
	}
	if !s.starting.TryLock() {
		return load(ctx, s.dir, release, credentials.SyncPostponing, change)
	}
	defer s.starting.Unlock()
	return load(ctx, s.dir, release, credentials.Sync, change)
}

type keySync func(context.Context, credentials.Store, *plane.Plane, string, time.Time) (*credentials.State, error)

// load reads the spec, and brings the record and the credentials up to date with it and with the clock.
func load(ctx context.Context, dir layout.Dir, release layout.Release, syncKeys keySync, change func(*layout.Plane) error) (*desired, error) {
	p, err := dir.Load()
	if err != nil {
		return nil, err
	}
	stored, err := p.Record.Encode()
	if err != nil {
		return nil, err
	}
	restoring := p.Record.Restore
	if err := change(p); err != nil {
		return nil, err
	}
	if restore.Conclude(p.Record); restoring != nil && p.Record.Restore == nil {
		failpoint.Reach("restore-ending")
		_ = os.RemoveAll(dir.Seeds(restoring.ID)) // else the next restore deletes them
	}
	backupsOf(p).Follow()
	p.Record.FollowVersion(release.Version)
	p.Record.Addresses = p.Addresses()
	p.Plane = p.Under(p.Record)
	p.Record.Remember(p.DesiredSpec)
	p.Record.FollowIssuer(p.DesiredSpec)
	for _, s := range p.ManagedShards() {
		resize.Follow(p.Record.Shard(s.Name), p.Desired(s.Name))
	}
	p.Reshape()
	d := &desired{Plane: p, release: release}
	if d.annotations, err = dir.Annotations(); err != nil {
		return nil, err
	}
	if d.keys, err = syncKeys(ctx, dir.Keys(), p.Plane, p.URL(kubebin.APIServer), time.Now()); err != nil {
		return nil, fmt.Errorf("%s: %w", dir.PKI(), err)
	}
	set := d.keys.Set
	if d.keyring, err = serverconfig.Sync(ctx, serverconfig.Stores{Cached: dir.Keys(), Live: dir.Keys()}, p.Plane, set); err != nil {
		return nil, fmt.Errorf("%s: %w", dir.PKI(), err)
	}
	d.hosted = d.guest().Basis()
	if item, ok := credentials.Supplied(p.Plane); ok {
		if set[item.Name], err = dir.PKI().Get(ctx, item); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(publishKubeconfig(p, set[credentials.Admin.Name][credentials.KubeconfigFile]), p.SharePorts()); err != nil {
		return nil, err
	}
	if p.Record.KeysIssued = true; p.Record.Move != nil {
		p.Record.Move.KeysIssued = true
	}
	if now, err := p.Record.Encode(); err != nil || !bytes.Equal(now, stored) {
		if err := dir.SaveRecord(p.Record); err != nil {
			return nil, err
		}
	}

	d.takeFingerprints()
	if m := p.Record.Move; m != nil && !m.In(v1alpha1.MoveRetiring) {
		d.other = &desired{Plane: p.Other(), release: release, annotations: d.annotations, keys: d.keys}
		d.other.takeFingerprints()
	}
	return d, p.TakeTraffic()
}

func (d *desired) takeFingerprints() {
	p, set := d.Plane, d.keys.Set
	d.fingerprints = map[string]string{layout.Mover: fmt.Sprint(p.Record.Moves.Layout, p.MoveRate())}
	for _, s := range p.ManagedShards() {
		for _, name := range s.MemberNames() {
			// etcd learns of its peers as it runs, and a new volume takes more than a restart.
			m := p.Member(s, name)
			m.Peers, m.Volume, m.NoFsync, m.Seed = nil, "", false, nil
			d.fingerprints[name] = fingerprint(m, d.annotations[layout.RestartAnnotation(s.Names().Stem)], p.Dir.PKI().Etcd(s).Items, set)
		}
	}
	for _, name := range layout.Programs {
		restart := d.release.Version + d.annotations[layout.RestartAnnotation(name)]
		d.fingerprints[p.SlotOf(name)] = fingerprint(p.Flags(name), restart, p.Items(name), set)
	}
}

// fingerprint takes settings that hold no pointers, so that their text is their value.
func fingerprint[T any](settings T, restart string, items []credentials.Item, set credentials.Set) string {
	text := fmt.Appendf(nil, "%#v %q", settings, restart)
	for _, item := range items {
		text = fmt.Appendf(text, "%x", set.AtStart(item)) // fmt sorts maps
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// publishKubeconfig leaves the user's edits, such as a default namespace, for as long as the file
// has the plane's address, the newest certificate and the authorities to trust.
func publishKubeconfig(p *layout.Plane, kubeconfig []byte) error {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return err
	}
	have, _ := os.ReadFile(p.Dir.Kubeconfig()) // one that cannot be read is replaced
	holds := func(data []byte) bool {
		// To the end of the line, because a bundle of two authorities may begin like that of one.
		return bytes.Contains(have, []byte(" "+base64.StdEncoding.EncodeToString(data)+"\n"))
	}
	if bytes.Contains(have, []byte(config.Host)) && holds(config.CertData) && holds(config.CAData) {
		return nil
	}
	return atomicfile.Write(p.Dir.Kubeconfig(), kubeconfig)
}
