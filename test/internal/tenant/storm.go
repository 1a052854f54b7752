package tenant

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
)

// Storm is a number of senders, each with one write under way at a time.
type Storm struct {
	// InFlight counts the senders that wait for an answer, Stored and Refused the answers.
	InFlight, Stored, Refused atomic.Int64

	cancel  context.CancelFunc
	senders sync.WaitGroup
}

// The bounds of a storm that nobody stops.
const (
	maxWritesPerSender = 10_000
	maxStormTime       = 3 * time.Minute
)

// sendersPerConnection is below the apiserver's limit on the streams of one connection.
const sendersPerConnection = 50

// Kind creates one object of a storm.
type Kind func(context.Context, kubernetes.Interface) error

var stormName = metav1.ObjectMeta{GenerateName: "storm-"}

// Events is a Kind.
func Events(ctx context.Context, api kubernetes.Interface) error {
	event := Event("")
	event.ObjectMeta = stormName
	_, err := api.CoreV1().Events(Namespace).Create(ctx, event, metav1.CreateOptions{})
	return err
}

// ConfigMaps is a Kind.
func ConfigMaps(ctx context.Context, api kubernetes.Interface) error {
	_, err := api.CoreV1().ConfigMaps(Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: stormName}, metav1.CreateOptions{})
	return err
}

// Pods is a Kind.
func Pods(ctx context.Context, api kubernetes.Interface) error {
	pod := &corev1.Pod{ObjectMeta: stormName, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "none"}}}}
	_, err := api.CoreV1().Pods(Namespace).Create(ctx, pod, metav1.CreateOptions{})
	return err
}

// Leases is a Kind.
func Leases(ctx context.Context, api kubernetes.Interface) error {
	_, err := api.CoordinationV1().Leases(Namespace).Create(ctx, &coordinationv1.Lease{ObjectMeta: stormName}, metav1.CreateOptions{})
	return err
}

// Widgets is a Kind, of the group example.com.
func Widgets(ctx context.Context, api kubernetes.Interface) error {
	widget := []byte(`{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"generateName": "storm-"}}`)
	return api.Discovery().RESTClient().Post().AbsPath("/apis/example.com/v1/namespaces", Namespace, "widgets").
		SetHeader("Content-Type", "application/json").Body(widget).Do(ctx).Error()
}

// Storm starts the senders.
func (a *Account) Storm(ctx context.Context, senders int, kind Kind) (*Storm, error) {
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
			s.senders.Go(func() { s.send(ctx, client, kind) })
		}
	}
	return s, nil
}

func (s *Storm) send(ctx context.Context, client kubernetes.Interface, create Kind) {
	for range maxWritesPerSender {
		s.InFlight.Add(1)
		err := create(ctx, client)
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
