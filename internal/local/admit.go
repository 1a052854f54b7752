package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/internal/local/supervisor"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/manifest"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// admission is a spec that may run in a directory, and what must be written there for it.
type admission struct {
	dir    layout.Dir
	record *record.Record
	// spec is nil when the directory has this spec already. former is the one that it replaces, if any.
	spec, former *v1alpha1.HostedControlPlane
	// supplied is nil unless there are new files for unmanaged shards.
	supplied *suppliedFiles

	// earlier is the restore of a new plane that was cut short, and carried has the keys of a backup.
	earlier *record.Restore
	carried credentials.Set

	unclaimed, newRecord bool
}

// checkLocal refuses what no directory could run.
func checkLocal(o UpOptions) error {
	etcd := o.File.Plane.Spec.Etcd
	if m := etcd.Managed; m != nil && m.Version != "" && m.Version != supervisor.EtcdVersion() {
		return fmt.Errorf("spec.etcd.managed.version: a local plane runs the etcd inside this program, %s, and never another version than the spec names; write that in place of %s, or remove the field",
			supervisor.EtcdVersion(), m.Version)
	}
	if etcd.Unmanaged == nil && o.EtcdTLSDir != "" {
		return errors.New("--etcd-tls-dir is for unmanaged etcd, and this plane makes its own certificates; leave it out")
	}
	// A new record agrees with any spec, so this finds only what is wrong with the spec itself.
	if _, errs := plane.Resolve(o.File.Plane, record.New(record.Owner{}, &o.File.Plane.Spec, time.Now())); len(errs) > 0 {
		return refusal("this spec cannot be run; nothing was changed", errs)
	}
	return nil
}

// admit checks a spec against all that the directory holds, and writes nothing.
func admit(ctx context.Context, dir layout.Dir, o UpOptions, earlier *record.Restore) (*admission, error) {
	hcp := o.File.Plane
	a := &admission{dir: dir, earlier: earlier}
	err := dir.Check()
	if a.unclaimed = errors.Is(err, layout.ErrNoPlane); err != nil && !a.unclaimed {
		return nil, err
	}
	a.record, err = dir.Record()
	if a.newRecord = errors.Is(err, layout.ErrNoPlane) || earlier != nil; a.newRecord {
		a.record = record.New(record.Owner{Name: hcp.Name}, &hcp.Spec, time.Now())
	} else if err != nil {
		return nil, err
	}
	if err := a.chooseSource(o); err != nil {
		return nil, err
	}
	if errs := a.record.CheckNew(&hcp.Spec); a.newRecord && len(errs) > 0 {
		return nil, refusal("no new plane can have this spec; nothing was changed", errs)
	}
	running := a.record.EtcdVersion
	if err := useEmbeddedEtcd(a.record, a.newRecord); err != nil {
		return nil, err
	}
	if m := hcp.Spec.Etcd.Managed; m != nil && m.Version != "" && m.Version != running && dir.Slot(layout.Supervisor).Running() {
		return nil, fmt.Errorf("spec.etcd.managed.version: the plane was started by a release that holds etcd %s; run %s first, and it then starts with %s",
			running, dir.Target().Command("local down"), m.Version)
	}
	if owner := a.record.Owner.Name; owner != hcp.Name {
		return nil, fmt.Errorf("%s holds the plane %s, not %s; set metadata.name back, or use another directory", dir, owner, hcp.Name)
	}
	if err := a.compare(o.File); err != nil {
		return nil, err
	}
	p, errs := dir.Resolve(hcp, a.record)
	if len(errs) > 0 {
		return nil, refusal(fmt.Sprintf("the plane in %s was left as it is, because the spec does not fit its data", dir), errs)
	}
	if err := checkUpgrade(p); err != nil {
		return nil, err
	}
	if err := checkServerConfig(ctx, dir, p); err != nil {
		return nil, err
	}
	if err := checkQuotas(ctx, dir, p); err != nil && !a.newRecord {
		return nil, err
	}
	if a.spec != nil {
		if err := checkAuthorities(ctx, dir, p, a.former); err != nil {
			return nil, err
		}
	}
	a.supplied, err = readSupplied(ctx, dir, p, o.EtcdTLSDir)
	return a, err
}

// compare holds the spec to the rules for an update, if the directory has an earlier one.
func (a *admission) compare(file *manifest.File) error {
	next := &v1alpha1.HostedControlPlane{
		TypeMeta:   file.Plane.TypeMeta,
		ObjectMeta: metav1.ObjectMeta{Name: file.Plane.Name, Namespace: file.Plane.Namespace, Generation: 1},
		Spec:       file.Plane.Spec,
	}
	stored, err := a.dir.Spec()
	if err == nil && next.Namespace == "" {
		next.Namespace = stored.Namespace // a manifest with no namespace goes wherever the plane is
	}
	switch {
	case errors.Is(err, layout.ErrNoPlane) || a.earlier != nil:
	case err != nil:
		return err
	case stored.Namespace == next.Namespace && equality.Semantic.DeepEqual(stored.Spec, next.Spec):
		return nil
	default:
		next.Generation, a.former = stored.Generation+1, stored.DeepCopy()
		// The rules let a spec name the version that it has been running by default.
		stored.Status.Version = a.record.Version
		if err := file.CheckUpdate(&manifest.File{Plane: stored}); err != nil {
			return fmt.Errorf("the plane in %s was left as it is: %w", a.dir, err)
		}
	}
	a.spec = next
	return nil
}

func refusal(verdict string, errs field.ErrorList) error {
	lines := []string{verdict}
	for _, e := range errs {
		lines = append(lines, e.Field+": "+e.Detail)
	}
	return errors.New(strings.Join(lines, "\n  "))
}

// store writes in an order that leaves, after a crash, a directory that the next attempt can use.
func (a *admission) store(ctx context.Context) error {
	var err error
	if a.unclaimed {
		err = a.dir.Claim()
	}
	if err == nil && a.earlier != nil {
		err = a.dir.Wipe()
	}
	if err == nil {
		err = a.dir.MakeSubdirs()
	}
	if err == nil && a.newRecord {
		err = a.dir.SaveRecord(a.record)
	}
	if err == nil && a.carried != nil {
		err = credentials.Install(ctx, a.dir.Keys(), a.carried, &a.spec.Spec)
	}
	if err == nil && a.supplied != nil {
		err = a.supplied.store(ctx, a.dir)
	}
	if err == nil && a.spec != nil {
		err = a.dir.SaveSpec(a.spec)
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; --dir must name a directory that you can write to", err)
	}
	return err
}

// useEmbeddedEtcd makes the record name the etcd that will run. Data stays within its minor version.
func useEmbeddedEtcd(rec *record.Record, isNew bool) error {
	if rec.EtcdVersion == "" {
		return nil // unmanaged
	}
	embedded := utilversion.MustParseSemantic(supervisor.EtcdVersion())
	had, err := utilversion.ParseSemantic(rec.EtcdVersion)
	if !isNew && (err != nil || had.Major() != embedded.Major() || had.Minor() != embedded.Minor()) {
		return fmt.Errorf("the plane's data is that of etcd %s and this release holds %s; use the release that made the plane", rec.EtcdVersion, supervisor.EtcdVersion())
	}
	rec.EtcdVersion = supervisor.EtcdVersion()
	return nil
}

// adoptEtcdVersion records that another patch of etcd is about to run. No supervisor may be running.
func adoptEtcdVersion(dir layout.Dir) error {
	rec, err := dir.Record()
	if err != nil {
		return err
	}
	had := rec.EtcdVersion
	if err := useEmbeddedEtcd(rec, false); err != nil || rec.EtcdVersion == had {
		return err
	}
	return dir.SaveRecord(rec)
}
