package encryption

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/plane/record"
)

const rewriters = 4

// Round identifies what one Rewrite holds for: this keyring, and the data since the last restore or rebuild.
type Round struct {
	serial, restores int
	request          string
	rebuild          string
}

// Round returns the present one.
func (r Keyring) Round(rec *record.Record) Round {
	return Round{serial: r.Serial, restores: rec.Restores.Ended, request: r.Answer.Request, rebuild: r.Rebuild}
}

// Rewrite has the apiserver store every Secret again that another key has written. It reads no
// Secret's data, and changes no field.
func Rewrite(ctx context.Context, admin *rest.Config) error {
	api, err := metadata.NewForConfig(admin)
	if err != nil {
		return err
	}
	secrets := api.Resource(corev1.SchemeGroupVersion.WithResource("secrets"))
	// All names come first, because a list cannot be continued after a compaction.
	var names []types.NamespacedName
	for page := (metav1.ListOptions{Limit: 500}); ; {
		list, err := secrets.List(ctx, page)
		if err != nil {
			return fmt.Errorf("list Secrets: %w", err)
		}
		for _, secret := range list.Items {
			names = append(names, types.NamespacedName{Namespace: secret.Namespace, Name: secret.Name})
		}
		if page.Continue = list.Continue; page.Continue == "" {
			break
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(rewriters)
	for _, name := range names {
		group.Go(func() error {
			if err := rewriteOne(ctx, secrets.Namespace(name.Namespace), name.Name); err != nil {
				return fmt.Errorf("rewrite Secret %s: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func rewriteOne(ctx context.Context, secrets metadata.ResourceInterface, name string) error {
	_, err := secrets.Patch(ctx, name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
	if !apierrors.IsNotFound(err) {
		return err
	}
	// Admission says the same of a Secret that has outlived its namespace, and a webhook may of any.
	if _, readErr := secrets.Get(ctx, name, metav1.GetOptions{}); readErr != nil {
		return client.IgnoreNotFound(readErr)
	}
	return fmt.Errorf("%w; let it be written, or delete it", err)
}
