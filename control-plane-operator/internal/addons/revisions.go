package addons

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/addons/addonplan"
)

// A plane that waits for its turn goes on rendering the revision that it has. So each one that is in use is
// kept once, as a ControllerRevision in the operator's namespace.

// storedRevision is the data of one.
type storedRevision struct {
	Format  int                   `json:"format"`
	Content v1alpha1.AddOnContent `json:"content"`
}

const revisionFormat = 1

// encodeRevision returns the stored form, and the revision's name.
func encodeRevision(content v1alpha1.AddOnContent) (data []byte, revision string) {
	data, _ = json.Marshal(storedRevision{revisionFormat, content}) // it has only text and lists
	return data, fmt.Sprintf("%.5x", sha256.Sum256(data))
}

func decodeRevision(data []byte) (*v1alpha1.AddOnContent, error) {
	var stored storedRevision
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, err
	}
	if stored.Format != revisionFormat {
		return nil, fmt.Errorf("its revision has format %d, and this release knows only %d; run the release that wrote it", stored.Format, revisionFormat)
	}
	return &stored.Content, nil
}

func (m *Manager) revisionKey(addOn, revision string) client.ObjectKey {
	return client.ObjectKey{Namespace: m.env.Fleet.Namespace, Name: addonplan.OwnName(addOn) + "." + revision}
}

// keepRevisions stores the add-on's own, and deletes those that are not in use.
func (m *Manager) keepRevisions(ctx context.Context, addOn *v1alpha1.ControlPlaneAddOn, inUse []string) (newest string, _ error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("ControllerRevisionList"))
	labels := client.MatchingLabels{revisionLabel: addOn.Name}
	if err := m.env.Live.List(ctx, &list, client.InNamespace(m.env.Fleet.Namespace), labels); err != nil {
		return "", err
	}
	data, newest := encodeRevision(addOn.Spec.AddOnContent)
	key, exists := m.revisionKey(addOn.Name, newest), false
	// A plane may be taking the one before at this moment.
	inUse = append(inUse, newest, addOn.Status.Revision)
	for _, stored := range list.Items {
		exists = exists || stored.Name == key.Name
		if slices.ContainsFunc(inUse, func(revision string) bool { return m.revisionKey(addOn.Name, revision).Name == stored.Name }) {
			continue
		}
		if err := m.env.Client.Delete(ctx, &appsv1.ControllerRevision{ObjectMeta: stored.ObjectMeta}); client.IgnoreNotFound(err) != nil {
			return "", err
		}
	}
	if exists {
		return newest, nil
	}
	owner := metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.AddOnKind, Name: addOn.Name, UID: addOn.UID}
	return newest, m.env.Client.Create(ctx, &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: labels, OwnerReferences: []metav1.OwnerReference{owner}},
		Data:       runtime.RawExtension{Raw: data},
		Revision:   addOn.Generation,
	})
}

// revisionLabel is not AddOnLabel, which the revisions of an add-on's own StatefulSets have.
const revisionLabel = "shardplane.io/revision-of"

func (t *task) loadContent(ctx context.Context) (*v1alpha1.AddOnContent, error) {
	if t.content != nil {
		return t.content, nil
	}
	var stored appsv1.ControllerRevision
	switch err := t.env.Live.Get(ctx, t.revisionKey(t.name, t.revision), &stored); {
	case apierrors.IsNotFound(err):
		return nil, brokenError{fmt.Errorf("revision %s is not stored any more, so its objects stay as they are until the plane's turn", t.revision)}
	case err != nil:
		return nil, err
	}
	return decodeRevision(stored.Data.Raw)
}
