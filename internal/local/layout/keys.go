package layout

import (
	"context"

	"github.com/shardplane/shardplane/internal/credentials"
)

// Secrets has a subdirectory for each Secret that the spec names as an authority. Only the user writes there.
func (d Dir) Secrets() credentials.Dir { return credentials.Dir(d.path(secretsDir)) }

// Keys is the store of the plane's keys and certificates.
func (d Dir) Keys() credentials.Store { return keys{d.PKI(), d.Secrets()} }

type keys struct {
	credentials.Dir
	secrets credentials.Dir
}

func (k keys) Foreign(ctx context.Context, item credentials.Item) (credentials.Files, error) {
	return k.secrets.Get(ctx, item)
}
