// Package tenant acts as an ordinary service account. Unlike an administrator, it is subject to
// the apiserver's priority and fairness.
package tenant

import (
	"context"
	"fmt"
	"net"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Namespace is where accounts live and may write.
const Namespace = metav1.NamespaceDefault

// Account may do anything to the ConfigMaps, Secrets, Events, Pods, Leases and Widgets in Namespace.
type Account struct {
	config *rest.Config
	// Client does not limit its rate, and shares no connection with a storm.
	Client kubernetes.Interface
}

// New creates an account, and returns once its rights are in force.
func New(ctx context.Context, admin *rest.Config, name string) (*Account, error) {
	api, err := kubernetes.NewForConfig(admin)
	if err != nil {
		return nil, err
	}
	meta, create := metav1.ObjectMeta{Name: name}, metav1.CreateOptions{}
	if _, err := api.CoreV1().ServiceAccounts(Namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, create); err != nil {
		return nil, err
	}
	if _, err := api.RbacV1().Roles(Namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		{Verbs: []string{rbacv1.VerbAll}, APIGroups: []string{""}, Resources: []string{"configmaps", "secrets", "events", "pods"}},
		{Verbs: []string{rbacv1.VerbAll}, APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}},
		{Verbs: []string{rbacv1.VerbAll}, APIGroups: []string{"example.com"}, Resources: []string{"widgets"}},
	}}, create); err != nil {
		return nil, err
	}
	if _, err := api.RbacV1().RoleBindings(Namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name}},
	}, create); err != nil {
		return nil, err
	}
	token, err := api.CoreV1().ServiceAccounts(Namespace).CreateToken(ctx, name, &authenticationv1.TokenRequest{}, create)
	if err != nil {
		return nil, err
	}
	a := &Account{config: rest.AnonymousClientConfig(admin)}
	a.config.BearerToken, a.config.QPS = token.Status.Token, -1
	if a.Client, err = a.connect(); err != nil {
		return nil, err
	}
	var refused error
	if wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, refused = a.Client.CoreV1().ConfigMaps(Namespace).List(ctx, metav1.ListOptions{})
		return refused == nil, nil
	}) != nil {
		return nil, fmt.Errorf("account %s never got its rights: %w", name, refused)
	}
	return a, nil
}

// connect returns a client with connections of its own: client-go shares none between dialers.
func (a *Account) connect() (*kubernetes.Clientset, error) {
	config := rest.CopyConfig(a.config)
	config.Dial = new(net.Dialer).DialContext
	return kubernetes.NewForConfig(config)
}
