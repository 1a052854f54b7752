package restore

import (
	"cmp"
	"context"
	"fmt"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
	"github.com/shardplane/shardplane/internal/backup"
	"github.com/shardplane/shardplane/internal/backup/seal"
	"github.com/shardplane/shardplane/internal/credentials"
)

// Unlock gives the job what the source's Secrets hold. The store's need not exist unless must is set.
func (j *Job) Unlock(ctx context.Context, secrets credentials.Store, must bool) (err error) {
	if j.Access, err = backup.Access(ctx, secrets, j.Record.Restore.Source.SecretName, must); err != nil {
		return err
	}
	return cmp.Or(j.readIdentities(ctx, secrets), j.readFormerKeys(ctx, secrets))
}

func (j *Job) readFormerKeys(ctx context.Context, secrets credentials.Store) error {
	ref := j.Spec.Encryption.FormerConfiguration
	if ref == nil || j.Record.Restore.InPlace() {
		return nil
	}
	files, err := secrets.Foreign(ctx, credentials.Item{Name: ref.Name, Files: []string{ref.Key}})
	if err == nil && len(files[ref.Key]) == 0 {
		err = fmt.Errorf("it does not exist, or has no key %s; put the cluster's EncryptionConfiguration there", ref.Key)
	}
	keys := encryption.New(v1alpha1.Encryption{Type: v1alpha1.EncryptNothing}, false)
	if err == nil {
		keys, err = keys.AdmitFormer(files[ref.Key])
	}
	if err != nil {
		return fmt.Errorf("spec.encryption.formerConfiguration: Secret %s: %w", ref.Name, err)
	}
	j.Former = &keys
	return nil
}

func (j *Job) readIdentities(ctx context.Context, secrets credentials.Store) error {
	source := j.Record.Restore.Source
	if source.IdentitySecretName == "" || j.Identities != nil {
		return nil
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
