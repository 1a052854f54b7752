// Package restore turns a backup or a snapshot into a seed for each shard that a plane is to have,
// and keeps the record of a restore.
//
// All of a source is read and checked before any member gets any of it.
package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
	"regexp"
	"syscall"

	"filippo.io/age"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/backup/archive"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// IdentityKey is the key of the age identity in a user's Secret.
const IdentityKey = "identity"

// Job is the reading of one source.
type Job struct {
	// Record has the restore. Spec is the one that it is for.
	Record     *record.Record
	Spec       *v1alpha1.HostedControlPlaneSpec
	Access     objstore.Access
	Identities []age.Identity
	// Former has the keys of spec.encryption.formerConfiguration, for a new plane that names one.
	Former *encryption.Keyring
	// Keys are those of a plane that is restored in place.
	Keys credentials.Getter
	// Dir is an empty directory, which gets the seeds.
	Dir  string
	Step func(string)
}

// Report is what reading a source came to. A pod sends it to the operator.
type Report struct {
	// ID is the restore's.
	ID     string         `json:"id"`
	Origin *record.Origin `json:"origin,omitempty"`
	// Keys are for a new plane, if its source is a backup.
	Keys    credentials.Set `json:"keys,omitempty"`
	Failure string          `json:"failure,omitempty"`
}

// SeedFile is where a shard's seed lies.
func SeedFile(dir, shard string) string { return filepath.Join(dir, "seed-"+shard+".db") }

// Stage writes the seeds. It writes nothing outside the job's directory, and no name in it comes from the source.
func (j Job) Stage(ctx context.Context) (Report, error) {
	report := Report{ID: j.Record.Restore.ID}
	from, err := location.Parse(j.Record.Restore.Source.From)
	if err != nil {
		return report, err
	}
	if at := j.Record.Restore.Source.At; at != "" {
		report.Origin, report.Keys, err = j.stageTime(ctx, from, at)
		return report, failed(from, err)
	}
	switch backup, err := archive.Open(ctx, from, j.Access); {
	case err == nil:
		report.Origin, report.Keys, err = j.stageBackup(ctx, backup)
		return report, failed(from, err)
	// Whoever may read one object, and not list its bucket, is denied those that do not exist.
	case errors.Is(err, archive.ErrNoManifest) || errors.Is(err, fs.ErrPermission):
		snapshot, missing := j.openSnapshot(ctx, from)
		if errors.Is(missing, fs.ErrNotExist) {
			return report, fmt.Errorf("there is no snapshot at that URL, and %w. A plane's folder needs a time, from --at or spec.restore.at", err)
		} else if missing != nil {
			return report, failed(from, missing)
		}
		defer func() { _ = snapshot.Close() }() // it was only read
		report.Origin, err = j.stageSnapshot(ctx, snapshot)
		return report, failed(from, err)
	default:
		return report, failed(from, err)
	}
}

func failed(from location.Location, err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("%s: %w; a restore needs room for its data unpacked, and twice that to split it", from.Redacted(), err)
	case err != nil:
		return fmt.Errorf("%s: %w", from.Redacted(), err)
	}
	return nil
}

// keyPrefix agrees with the CRD's rule.
var keyPrefix = regexp.MustCompile(`^/?\w[\w.-]*(/\w[\w.-]*)*$`)

// fits returns an error unless data of an origin can be this plane's.
func (j Job) fits(o *record.Origin) error {
	if earlier := j.Record.Restore.Origin; earlier != nil && earlier.Digest != o.Digest {
		return errors.New("it has changed since the restore began, and some members may have the former contents; put those back, or begin anew")
	}
	if o.Revision > archive.MaxRevision {
		return fmt.Errorf("its revision, %d, leaves no room to go on", o.Revision)
	}
	if !keyPrefix.MatchString(o.KeyPrefix) {
		return fmt.Errorf("its key prefix, %q, is not a path of letters, digits, dots, dashes and underscores, as a plane's must be", o.KeyPrefix)
	}
	for _, cidr := range o.ServiceCIDRs {
		if _, err := netip.ParsePrefix(cidr); err != nil {
			return fmt.Errorf("its range of Service addresses is damaged: %w", err)
		}
	}
	return j.Record.Misfits(o, j.Spec).ToAggregate()
}
