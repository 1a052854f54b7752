package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardplane/shardplane/internal/backup/objstore"
	"github.com/shardplane/shardplane/internal/credentials"
)

// Access returns that of the environment, overridden by a user's Secret if one is named. One that does
// not exist is an error only if must is set: a laptop may have the same in its environment.
func Access(ctx context.Context, secrets credentials.Store, name string, must bool) (objstore.Access, error) {
	access := objstore.FromEnvironment()
	if name == "" {
		return access, nil
	}
	files, err := secrets.Foreign(ctx, credentials.Item{Name: name, Files: objstore.SecretKeys})
	if err == nil && files == nil && must {
		err = errors.New("it does not exist; create it in the plane's namespace, with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if err != nil {
		return access, fmt.Errorf("secretName: Secret %s: %w", name, err)
	}
	return access.WithSecret(files), nil
}
