package plane

import (
	"path/filepath"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/seal"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/schedule"
)

// CheckBackupSettings lists what is wrong with settings that a backup is to be taken with.
func CheckBackupSettings(path *field.Path, s v1alpha1.BackupSettings) (errs field.ErrorList) {
	switch to, err := location.Parse(s.To); {
	case s.To == "":
		errs = append(errs, field.Required(path.Child("to"), "say where backups go, such as s3://BUCKET/PREFIX"))
	case err != nil:
		errs = append(errs, field.Invalid(path.Child("to"), field.OmitValueType{}, err.Error()))
	case to.Kind == location.Web:
		errs = append(errs, field.Invalid(path.Child("to"), field.OmitValueType{}, "https is only read from; write s3://BUCKET/PREFIX?endpoint=https://HOST"))
	case to.Kind == location.Directory && !filepath.IsAbs(to.String()):
		errs = append(errs, field.Invalid(path.Child("to"), s.To, "write s3://BUCKET/PREFIX, pvc://CLAIM, or for a local plane an absolute directory"))
	}
	if _, err := seal.ParseRecipients(s.Recipients); err != nil {
		errs = append(errs, field.Invalid(path.Child("recipients"), field.OmitValueType{}, err.Error()))
	}
	if s.SecretName != "" && len(validation.IsDNS1123Subdomain(s.SecretName)) > 0 {
		errs = append(errs, field.Invalid(path.Child("secretName"), s.SecretName, "is no Secret's name"))
	}
	if s.Unencrypted == (len(s.Recipients) > 0) {
		errs = append(errs, field.Required(path.Child("recipients"), "list an age public key or set unencrypted to true, but not both"))
	}
	return errs
}

func checkBackups(spec *v1alpha1.HostedControlPlaneSpec) (errs field.ErrorList) {
	b, path := spec.Backups, field.NewPath("spec", "backups")
	if b.To != "" {
		errs = CheckBackupSettings(path, b.BackupSettings)
	}
	if _, err := schedule.Parse(b.Schedule, ""); err != nil && b.Schedule != "" {
		errs = append(errs, field.Invalid(path.Child("schedule"), b.Schedule, err.Error()))
	}
	if spec.Etcd.Unmanaged != nil && b.To != "" {
		errs = append(errs, field.Forbidden(path, "whoever runs unmanaged etcd backs it up; remove this field"))
	}
	return append(errs, apivalidation.ValidateAnnotations(b.ServiceAccountAnnotations, path.Child("serviceAccountAnnotations"))...)
}

func checkRestore(spec *v1alpha1.HostedControlPlaneSpec) field.ErrorList {
	source, restores := record.SourceOf(spec)
	path, own := field.NewPath("spec", "restore", "from"), spec.Restore != nil && spec.Restore.From != ""
	if _, err := record.ParseRestoreTime(source.At); err != nil && source.At != "" {
		return field.ErrorList{field.Invalid(field.NewPath("spec", "restore", "at"), field.OmitValueType{}, err.Error())}
	}
	switch _, err := location.Parse(source.From); {
	case spec.Restore != nil && spec.Etcd.Unmanaged != nil:
		return field.ErrorList{field.Forbidden(field.NewPath("spec", "restore"), "whoever runs unmanaged etcd restores it; remove this field")}
	case spec.Restore != nil && !restores:
		return field.ErrorList{field.Required(path, "give the URL of a backup or a snapshot, or remove spec.restore for an empty plane")}
	case !restores || err == nil:
		return nil
	case !own:
		path = managedPath.Child("storage", "restoreSnapshotURL").Index(0)
		fallthrough
	default:
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
}
