package objstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/shardplane/shardplane/internal/backup/location"
)

const (
	awsEndpoint = "https://s3.amazonaws.com"
	attempts    = 3
)

// bucket is a prefix of an S3 bucket.
type bucket struct {
	at       location.Location
	endpoint string
	client   *minio.Core
	identity *identity
}

func openBucket(l location.Location, a Access) (Store, error) {
	endpoint, err := location.ParseEndpoint(cmp.Or(l.Endpoint, a.endpoint, awsEndpoint))
	if err != nil {
		return nil, fmt.Errorf("%s or %s: %w", envS3Endpoint, envEndpoint, err)
	}
	if a.keys != (keys{}) && (a.keys.id == "" || a.keys.secret == "") {
		return nil, fmt.Errorf("the credentials are incomplete; give both %s and %s", envAccessKey, envSecretKey)
	}
	transport, err := a.transport()
	if err != nil {
		return nil, err
	}
	b := &bucket{at: l, endpoint: endpoint, identity: &identity{access: a, transport: transport}}
	scheme, host, _ := strings.Cut(endpoint, "://")
	b.client, err = minio.NewCore(host, &minio.Options{
		Creds:      credentials.New(b.identity),
		Secure:     scheme == "https",
		Region:     cmp.Or(l.Region, a.region),
		Transport:  a.guard(transport),
		MaxRetries: attempts,
	})
	if err != nil {
		return nil, failure("open", l, "", err)
	}
	return b, nil
}

func (b *bucket) key(name string) string { return path.Join(b.at.Path, name) }

func (b *bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := checkName(name); name != "" && err != nil {
		return nil, err
	}
	if b.key(name) == "" {
		return nil, failure("read", b.at, name, errAbsent)
	}
	ctx, release := operation(ctx)
	explain := func(err error) error { return failure("read", b.at, name, b.explain(ctx, err)) }
	content, info, _, err := b.client.GetObject(ctx, b.at.Name, b.key(name), minio.GetObjectOptions{})
	if err != nil {
		defer release()
		return nil, explain(err)
	}
	if info.Size == 0 && info.ETag == "" {
		// This is how SeaweedFS answers for a prefix. An empty object has an ETag.
		defer release()
		_ = content.Close()
		return nil, failure("read", b.at, name, errAbsent)
	}
	return body{ctx, content, explain, release}, nil
}

func (b *bucket) List(ctx context.Context) ([]Object, error) {
	ctx, release := operation(ctx)
	defer release()
	prefix := strings.TrimPrefix(b.at.Path+"/", "/")
	var objects []Object
	for options, more := (minio.ListObjectsOptions{Prefix: prefix, Recursive: true}), true; more; {
		more = false
		for info := range b.client.ListObjectsIter(ctx, b.at.Name, options) {
			if info.Err != nil {
				return nil, failure("list", b.at, "", b.explain(ctx, info.Err))
			}
			name, below := strings.CutPrefix(info.Key, prefix)
			if i := strings.Index("/"+name, "/"+Unlisted+"/"); i >= 0 {
				// A store that ignores StartAfter is read on, and not asked again for ever.
				if next := prefix + name[:i] + Unlisted + "0"; next > options.StartAfter {
					options.StartAfter, more = next, true
					break
				}
			} else if below && !strings.HasSuffix(info.Key, "/") { // a key that ends in a slash is how consoles draw a folder
				objects = append(objects, Object{Name: name, Size: info.Size})
			}
		}
	}
	// The library may end a cancelled listing as if it were complete.
	if ctx.Err() != nil {
		return nil, failure("list", b.at, "", context.Cause(ctx))
	}
	return sorted(objects), nil
}

func sorted(objects []Object) []Object {
	slices.SortFunc(objects, func(a, b Object) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(objects)
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	ctx, release := operation(ctx)
	defer release()
	err := b.explain(ctx, b.client.RemoveObject(ctx, b.at.Name, b.key(name), minio.RemoveObjectOptions{}))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return failure("delete", b.at, name, err)
}

func (b *bucket) errNoBucket() error {
	return fmt.Errorf("there is no bucket %q at %s; create it, or correct the name or the endpoint", b.at.Name, b.endpoint)
}

// explain turns the library's error into a cause and a fix. It returns nil for nil.
func (b *bucket) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	if !answered {
		return explainNetwork(ctx, err)
	}
	// What is not an S3 store may answer with a whole page.
	said := fmt.Sprintf("%s: %.200s", answer.Code, strings.Join(strings.Fields(answer.Message), " "))
	switch {
	case answer.Code == minio.NoSuchKey:
		return errAbsent
	case answer.Code == minio.NoSuchBucket:
		return b.errNoBucket()
	case answer.Code == "RequestTimeTooSkewed":
		return errors.New("this machine's clock is too far from the store's; set it right")
	case answer.Region != "" && (answer.StatusCode == http.StatusMovedPermanently ||
		answer.Code == minio.AuthorizationHeaderMalformed || answer.Code == minio.InvalidRegion):
		return fmt.Errorf("the bucket is in another region; put region=%s in the location's query", answer.Region)
	case answer.StatusCode == http.StatusForbidden, answer.StatusCode == http.StatusUnauthorized,
		answer.Code == "ExpiredToken", answer.Code == "InvalidToken":
		return classified{fmt.Sprintf("%s refused %s (%s); give credentials that may list the bucket and use its objects",
			b.endpoint, b.identity, said), fs.ErrPermission}
	}
	return fmt.Errorf("%s answered %s", b.endpoint, said)
}
