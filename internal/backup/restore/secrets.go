package restore

import (
	"context"
	"fmt"

	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/seal"
	"github.com/shardplane/shardplane/internal/credentials"
)

// Unlock gives the job what the source's Secrets hold. One that does not exist is an error only if must is set.
func (j *Job) Unlock(ctx context.Context, secrets credentials.Store, must bool) (err error) {
	source := j.Record.Restore.Source
	if j.Access, err = backup.Access(ctx, secrets, source.SecretName, must); err != nil || source.IdentitySecretName == "" || j.Identities != nil {
		return err
	}
	files, err := secrets.Foreign(ctx, credentials.Item{Name: source.IdentitySecretName, Files: []string{IdentityKey}})
	if err == nil && len(files[IdentityKey]) == 0 {
		err = fmt.Errorf("it does not exist, or has no key %q; create it with the age identity", IdentityKey)
	}
	if err == nil {
		j.Identities, err = seal.ParseIdentities(files[IdentityKey])
	}
	if err != nil {
		return fmt.Errorf("identitySecretName: Secret %s: %w", source.IdentitySecretName, err)
	}
	return nil
}
