package plane

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/support/shard"
)

// Check lists what keeps a spec that the CRD admits from running.
func Check(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	errs := shard.Check(spec)
	_, tlsErrs := resolveTLS(spec)
	errs = append(errs, tlsErrs...)
	if m := spec.Etcd.Managed; m != nil && len(m.Storage.RestoreSnapshotURL) > 0 {
		errs = append(errs, field.Forbidden(managedPath.Child("storage", "restoreSnapshotURL"),
			"restoring is unsupported in this release, and the plane will not start empty in its place; "+
				"for an empty plane, create it without this field"))
	}
	return errs
}

// Unsupported lists the fields that have no effect. The plane runs without them.
func Unsupported(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	var errs field.ErrorList
	if m := spec.Etcd.Managed; m != nil && m.Backup != nil {
		errs = append(errs, field.Forbidden(managedPath.Child("backup"),
			"backups are unsupported in this release, so none is taken or encrypted; remove this field"))
	}
	return errs
}

var managedPath = field.NewPath("spec", "etcd", "managed")
