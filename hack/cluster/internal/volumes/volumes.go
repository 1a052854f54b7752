// Package volumes backs each claim of the cluster's storage classes with a directory.
package volumes

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// Provisioner is named by every class.
const Provisioner = "test.shardplane.io/directory"

// Class describes a StorageClass.
type Class struct {
	Name                string
	Default, Expandable bool
}

// sharedClass has volumes that every node can mount. Those of the others stay on one.
const sharedClass = "shared"

// Classes are what the cluster offers.
var Classes = []Class{
	{Name: "local", Default: true},
	{Name: "other"},
	{Name: "expandable", Expandable: true},
	{Name: sharedClass, Expandable: true},
}

// Annotations by which Kubernetes talks to a provisioner.
const (
	selectedNode  = "volume.kubernetes.io/selected-node"
	provisionedBy = "pv.kubernetes.io/provisioned-by"
)

type provisioner struct {
	client kubernetes.Interface
	root   string
}

// Provision makes, expands and removes volumes under root until ctx ends. It polls, which
// retries every failure and is cheap with the few claims of a test.
func Provision(ctx context.Context, client kubernetes.Interface, root string) error {
	p := provisioner{client: client, root: root}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := errors.Join(p.serveClaims(ctx), p.removeReleased(ctx)); err != nil {
			log.Printf("volumes: %v", err)
		}
	}, 500*time.Millisecond)
	return ctx.Err()
}

func (p provisioner) serveClaims(ctx context.Context) error {
	claims, err := p.client.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var problems []error
	for i := range claims.Items {
		switch claim := &claims.Items[i]; {
		case claim.Annotations["volume.kubernetes.io/storage-provisioner"] != Provisioner || claim.DeletionTimestamp != nil:
		case claim.Spec.VolumeName == "" && claim.Annotations[selectedNode] != "":
			problems = append(problems, p.create(ctx, claim))
		case claim.Status.Phase == corev1.ClaimBound && claim.Spec.Resources.Requests.Storage().Cmp(*claim.Status.Capacity.Storage()) > 0:
			problems = append(problems, p.expand(ctx, claim))
		}
	}
	return errors.Join(problems...)
}

// expand takes a resizer's steps, one in each pass, so that a client sees the states between them.
// The apiserver has already refused the request if the class does not allow it.
func (p provisioner) expand(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	volume, err := p.client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	wanted, status := claim.Spec.Resources.Requests, &claim.Status
	switch {
	case !status.AllocatedResources.Storage().Equal(*wanted.Storage()):
		status.AllocatedResources = wanted
		status.AllocatedResourceStatuses = map[corev1.ResourceName]corev1.ClaimResourceStatus{
			corev1.ResourceStorage: corev1.PersistentVolumeClaimControllerResizeInProgress,
		}
		status.Conditions = []corev1.PersistentVolumeClaimCondition{{
			Type: corev1.PersistentVolumeClaimResizing, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(),
		}}
	case volume.Spec.Capacity.Storage().Cmp(*wanted.Storage()) < 0:
		volume.Spec.Capacity = wanted
		_, err = p.client.CoreV1().PersistentVolumes().Update(ctx, volume, metav1.UpdateOptions{})
		return err
	default:
		status.Capacity, status.AllocatedResourceStatuses, status.Conditions = volume.Spec.Capacity, nil, nil
	}
	_, err = p.client.CoreV1().PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}

func (p provisioner) create(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	volume := p.volumeFor(claim)
	if err := format(volume.Spec.Local.Path); err != nil {
		return err
	}
	_, err := p.client.CoreV1().PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// format makes dir look like a new ext4 file system, which only root may write and
// which is not empty. Both trip programs that were tested on friendlier volumes.
func format(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.MkdirAll(filepath.Join(dir, "lost+found"), 0o700)
}

func (p provisioner) volumeFor(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	onNode := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{
		Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{claim.Annotations[selectedNode]},
	}}}
	if *claim.Spec.StorageClassName == sharedClass {
		onNode.MatchExpressions[0] = corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpExists}
	}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedBy: Provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes:                   claim.Spec.AccessModes,
			Capacity:                      claim.Spec.Resources.Requests,
			ClaimRef:                      &corev1.ObjectReference{Kind: "PersistentVolumeClaim", APIVersion: "v1", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			NodeAffinity:                  &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{onNode}}},
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: filepath.Join(p.root, name)}},
			StorageClassName:              *claim.Spec.StorageClassName,
		},
	}
}

func (p provisioner) removeReleased(ctx context.Context) error {
	volumes, err := p.client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var problems []error
	for i := range volumes.Items {
		volume := &volumes.Items[i]
		if volume.Annotations[provisionedBy] == Provisioner && volume.Status.Phase == corev1.VolumeReleased &&
			volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
			problems = append(problems, p.remove(ctx, volume.Name))
		}
	}
	return errors.Join(problems...)
}

// remove takes the data first, so that the volume's absence proves the data gone.
func (p provisioner) remove(ctx context.Context, name string) error {
	if err := os.RemoveAll(filepath.Join(p.root, name)); err != nil {
		return err
	}
	err := p.client.CoreV1().PersistentVolumes().Delete(ctx, name, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
