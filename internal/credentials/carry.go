package credentials

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/shard"
)

// carriedAuthorities are those that the hosted cluster trusts. etcd's are left behind, which keeps
// the members of a plane and of its restored copy apart.
var carriedAuthorities = []Item{rootCA, frontProxySigner}

// Carried lists the items that a backup holds, if they exist: all that kubeconfigs, tokens and stored Secrets rest on.
func Carried() []Item {
	items := []Item{signingKey, Keyring}
	for _, authority := range carriedAuthorities {
		items = append(items, authority, successorItem(authority))
	}
	return items
}

// Carry returns the Carried items, and the rotations that say which of them are in use.
func Carry(ctx context.Context, from Getter, trust record.Trust) (set Set, rotations []record.Rotation, _ error) {
	set = Set{}
	for _, item := range Carried() {
		files, err := from.Get(ctx, item)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", item.Name, err)
		}
		if len(files) > 0 {
			set[item.Name] = files
		}
	}
	for _, authority := range carriedAuthorities {
		if r := trust.Rotation(authority.Name); r.Step != "" {
			r.Answer = v1alpha1.RequestStatus{}
			rotations = append(rotations, r)
		}
	}
	return set, rotations, set.CheckCarried()
}

// CheckCarried returns an error unless a plane could be restored with the set.
func (s Set) CheckCarried() error {
	if _, err := keyutil.ParsePrivateKeyPEM(s[signingKey.Name][signingKeyFile]); err != nil {
		return fmt.Errorf("key material %s is missing or damaged", signingKey.Name)
	}
	for _, authority := range carriedAuthorities {
		_, err := parseKeyed(s[authority.Name])
		if _, successorErr := parseKeyed(s[successorItem(authority).Name]); err != nil && successorErr != nil {
			return fmt.Errorf("key material %s: %w", authority.Name, err)
		}
	}
	return nil
}

// DropExpired takes out the authorities that can sign nothing any more, so that a restored plane makes
// its own. It returns their names, and the rotations of the others.
func (s Set) DropExpired(rotations []record.Rotation, now time.Time) (dropped []string, left []record.Rotation) {
	signs := func(item Item) bool {
		k, err := parseKeyed(s[item.Name])
		return err == nil && !k.Expired(now)
	}
	for _, authority := range carriedAuthorities {
		if successor := successorItem(authority); s[authority.Name] != nil && !signs(authority) && !signs(successor) {
			delete(s, authority.Name)
			delete(s, successor.Name)
			dropped = append(dropped, authority.Name)
		}
	}
	return dropped, slices.DeleteFunc(slices.Clone(rotations), func(r record.Rotation) bool { return slices.Contains(dropped, r.Authority) })
}

// SigningKey is the item that SignsAlike reads.
func SigningKey() Item { return signingKey }

// SignsAlike reports whether the tokens of a plane with these keys are accepted by one with those in a store.
func (s Set) SignsAlike(ctx context.Context, store Getter) (bool, error) {
	files, err := store.Get(ctx, signingKey)
	return bytes.Equal(files[signingKeyFile], s[signingKey.Name][signingKeyFile]), err
}

// Install gives a plane that has no keys yet those that were carried. It writes only items and files
// that it knows by name. An authority that a user's Secret supplied becomes the plane's own, unless
// the spec still names one for it.
func Install(ctx context.Context, store Store, carried Set, spec *v1alpha1.HostedControlPlaneSpec) error {
	for _, item := range Carried() {
		supplied := slices.ContainsFunc(spec.Certificates.Authorities, func(a v1alpha1.SuppliedAuthority) bool { return strings.HasPrefix(item.Name, a.Name) })
		files := Files{}
		for _, name := range item.Files {
			if files[name] = carried[item.Name][name]; name == sourceFile && !supplied {
				files[name] = []byte{}
			}
		}
		var err error
		if carried[item.Name] == nil {
			err = store.Delete(ctx, item) // an attempt with another source may have left it
		} else {
			err = Put(ctx, store, item, files)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// RootItems lists what RootTLS reads.
func RootItems(s shard.Shard) []Item { return []Item{itemsOf(s).trust, etcdRootTLS} }

// SeedItems lists what SeedTLS reads.
func SeedItems(s shard.Shard) []Item { return []Item{itemsOf(s).trust, itemsOf(s).server} }

// SeedServerName is a name in the certificate that SeedTLS shows.
const SeedServerName = "localhost"

// SeedTLS returns the configuration with which restored data is served to members. It borrows a
// shard's certificate, which they trust already, and admits those whom that shard admits.
func SeedTLS(ctx context.Context, from Getter, s shard.Shard) (*tls.Config, error) {
	config, err := tlsOf(ctx, from, itemsOf(s).trust, clientCA, itemsOf(s).server)
	if err == nil {
		config.ClientCAs, config.ClientAuth, config.MinVersion = config.RootCAs, tls.RequireAndVerifyClientCert, tls.VersionTLS13
	}
	return config, err
}
