// Package volumes backs each claim of the default StorageClass with a directory.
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

// Names in the default StorageClass.
const (
	Class       = "local"
	Provisioner = "test.shardplane.io/directory"
)

// Annotations by which Kubernetes talks to a provisioner.
const (
	selectedNode  = "volume.kubernetes.io/selected-node"
	provisionedBy = "pv.kubernetes.io/provisioned-by"
)

type provisioner struct {
	client kubernetes.Interface
	root   string
}

// Provision makes and removes volumes under root until ctx ends. It polls, which
// retries every failure and is cheap with the few claims of a test.
func Provision(ctx context.Context, client kubernetes.Interface, root string) error {
	p := provisioner{client: client, root: root}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := errors.Join(p.createWanted(ctx), p.removeReleased(ctx)); err != nil {
			log.Printf("volumes: %v", err)
		}
	}, 500*time.Millisecond)
	return ctx.Err()
}

func (p provisioner) createWanted(ctx context.Context) error {
	claims, err := p.client.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var problems []error
	for i := range claims.Items {
		if claim := &claims.Items[i]; wantsVolume(claim) {
			problems = append(problems, p.create(ctx, claim))
		}
	}
	return errors.Join(problems...)
}

func wantsVolume(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Annotations["volume.kubernetes.io/storage-provisioner"] == Provisioner &&
		claim.Annotations[selectedNode] != "" && claim.Spec.VolumeName == "" && claim.DeletionTimestamp == nil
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
