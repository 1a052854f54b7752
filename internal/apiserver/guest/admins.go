package guest

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	rbac "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

const (
	// clusterAdmin names the role, and the binding that every apiserver makes for system:masters.
	clusterAdmin = "cluster-admin"
	// boundAnnotation is on that binding, so that the mark is moved, backed up and lost together with ours.
	boundAnnotation = "shardplane.io/admins-bound"
)

// BindAdmins makes the administrators' group cluster-admin, once for the plane's data: whoever
// changes or deletes the binding later means to take those rights back.
func BindAdmins(ctx context.Context, bindings rbac.ClusterRoleBindingInterface) error {
	builtIn, err := bindings.Get(ctx, clusterAdmin, metav1.GetOptions{})
	if err != nil || builtIn.Annotations[boundAnnotation] != "" {
		return client.IgnoreNotFound(err) // the next apiserver to start makes it again
	}
	_, err = bindings.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.AdminsGroup},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clusterAdmin},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: v1alpha1.AdminsGroup}},
	}, metav1.CreateOptions{})
	if client.IgnoreAlreadyExists(err) == nil {
		mark := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "true"}}}`, boundAnnotation)
		_, err = bindings.Patch(ctx, clusterAdmin, types.MergePatchType, mark, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("ClusterRoleBinding %s: %w", v1alpha1.AdminsGroup, err)
	}
	return nil
}
