package supervisor

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/apiserver/serverconfig"
	"github.com/shardplane/shardplane/internal/atomicfile"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/reconcile"
)

// keyCache spares most passes the parsing of every certificate.
type keyCache struct {
	reconcile.Keys
	// They were synced at that time, for that record and spec.
	at         time.Time
	record     *record.Record
	generation int64
}

// Keys keeps them in the directory.
func (p *pass) Keys(ctx context.Context, resolved *plane.Plane) (reconcile.Keys, error) {
	cache, touched := &p.s.loop.keys, p.s.keysTouched.Swap(false)
	if !touched && p.Now.Sub(cache.at) < choreInterval && cache.generation == p.HCP.Generation && sameRecord(cache.record, p.Record) {
		p.Again(choreInterval - p.Now.Sub(cache.at))
		return cache.Keys, nil
	}
	*cache = keyCache{}
	keys, err := p.syncKeys(ctx, resolved)
	if err != nil {
		return keys, fmt.Errorf("%s: %w", p.s.dir.PKI(), err)
	}
	*cache = keyCache{Keys: keys, at: p.Now, record: p.Record.Copy(), generation: p.HCP.Generation}
	return keys, nil
}

func (p *pass) syncKeys(ctx context.Context, resolved *plane.Plane) (reconcile.Keys, error) {
	// A process that is starting could read a certificate before its renewal, and its key after.
	sync := credentials.SyncPostponing
	if p.s.starting.TryLock() {
		defer p.s.starting.Unlock()
		sync = credentials.Sync
	}
	store := p.s.dir.Keys()
	keys, err := reconcile.SyncKeys(ctx, serverconfig.Stores{Cached: store, Live: store}, resolved, func() (*credentials.State, error) {
		return sync(ctx, store, resolved, p.s.place(resolved).URL(kubebin.APIServer), p.Now)
	})
	if item, unmanaged := credentials.Supplied(resolved); unmanaged && err == nil {
		keys.Set[item.Name], err = p.s.dir.PKI().Get(ctx, item)
	}
	return keys, err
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

// watchedKeys has a pass take up what is written.
type watchedKeys struct {
	credentials.Store
	supervisor *supervisor
}

func (k watchedKeys) Create(ctx context.Context, item credentials.Item, files credentials.Files) error {
	return k.wrote(k.Store.Create(ctx, item, files))
}

func (k watchedKeys) Update(ctx context.Context, item credentials.Item, files credentials.Files) error {
	return k.wrote(k.Store.Update(ctx, item, files))
}

func (k watchedKeys) Delete(ctx context.Context, item credentials.Item) error {
	return k.wrote(k.Store.Delete(ctx, item))
}

func (k watchedKeys) wrote(err error) error {
	if k.supervisor.keysTouched.Store(true); err == nil {
		k.supervisor.wake()
	}
	return err
}
