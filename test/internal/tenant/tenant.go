// Package tenant acts as an ordinary service account. Unlike an administrator, it is subject to
// the apiserver's priority and fairness.
package tenant

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// Namespace is where accounts live and may write.
const Namespace = metav1.NamespaceDefault

// Account may do anything to the ConfigMaps, Secrets and Events in Namespace.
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
		{Verbs: []string{rbacv1.VerbAll}, APIGroups: []string{""}, Resources: []string{"configmaps", "secrets", "events"}},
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

// Storm is a number of senders, each with one Event under way at a time.
type Storm struct {
	// InFlight counts the senders that wait for an answer, Stored and Refused the answers.
	InFlight, Stored, Refused atomic.Int64

	cancel  context.CancelFunc
	senders sync.WaitGroup
}

// The bounds of a storm that nobody stops.
const (
	maxEventsPerSender = 10_000
	maxStormTime       = 3 * time.Minute
)

// sendersPerConnection is below the apiserver's limit on the streams of one connection.
const sendersPerConnection = 50

// Storm starts the senders.
func (a *Account) Storm(ctx context.Context, senders int) (*Storm, error) {
	s := &Storm{}
	// client-go would log an error for each request that Stop cuts off.
	ctx, s.cancel = context.WithTimeout(klog.NewContext(ctx, klog.Logger{}), maxStormTime)
	for started := 0; started < senders; started += sendersPerConnection {
		client, err := a.connect()
		if err != nil {
			s.Stop()
			return nil, err
		}
		for range min(sendersPerConnection, senders-started) {
			s.senders.Go(func() { s.send(ctx, client) })
		}
	}
	return s, nil
}

func (s *Storm) send(ctx context.Context, client kubernetes.Interface) {
	for range maxEventsPerSender {
		event := Event("")
		event.GenerateName = "storm-"
		s.InFlight.Add(1)
		_, err := client.CoreV1().Events(Namespace).Create(ctx, event, metav1.CreateOptions{})
		s.InFlight.Add(-1)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			s.Refused.Add(1)
		default:
			s.Stored.Add(1)
		}
	}
}

// Stop returns once no sender is left.
func (s *Storm) Stop() {
	s.cancel()
	s.senders.Wait()
}

// Event returns an Event of about the size of a kubelet's.
func Event(name string) *corev1.Event {
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: name},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: Namespace, Name: "noisy"},
		Type:           corev1.EventTypeWarning,
		Reason:         "BackOff",
		Message:        strings.Repeat("Back-off restarting a failed container. ", 5),
	}
}
