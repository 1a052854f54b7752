package traffic

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/shardplane/shardplane/test/robustness/history"
)

const (
	namespace       = metav1.NamespaceDefault
	runLabel        = "robustness.shardplane.io/run"
	valueAnnotation = "robustness.shardplane.io/value"
	requestTimeout  = 5 * time.Second
)

// store is the objects of one kind and one run.
type store struct {
	kind Kind
	run  string
	api  dynamic.ResourceInterface
}

func newStore(config *rest.Config, kind Kind, run string) (store, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout = -1, 0
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return sendOnce{next} })
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return store{}, err
	}
	return store{kind, run, client.Resource(kind.resource).Namespace(namespace)}, nil
}

// sendOnce keeps client-go from repeating a write, which would be refused if its first try had landed.
type sendOnce struct{ next http.RoundTripper }

func (s sendOnce) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.next.RoundTrip(request)
	if err == nil {
		response.Header.Del("Retry-After")
	}
	return response, err
}

func objectOf(u *unstructured.Unstructured) history.Object {
	return history.Object{Value: u.GetAnnotations()[valueAnnotation], Revision: revision(u.GetResourceVersion()), UID: string(u.GetUID())}
}

// revision makes zero of what is no number, which the checker finds too low.
func revision(resourceVersion string) int64 {
	n, _ := strconv.ParseInt(resourceVersion, 10, 64)
	return n
}

func (s store) selector() string { return runLabel + "=" + s.run }

func (s store) get(ctx context.Context, key string) (history.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	u, err := s.api.Get(ctx, key, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return history.Object{}, nil
	case err != nil:
		return history.Object{}, err
	}
	return objectOf(u), nil
}

// list is consistent if notOlderThan is empty.
func (s store) list(ctx context.Context, notOlderThan string) (history.Contents, string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := s.api.List(ctx, metav1.ListOptions{LabelSelector: s.selector(), ResourceVersion: notOlderThan})
	if err != nil {
		return nil, "", err
	}
	contents := history.Contents{}
	for _, u := range list.Items {
		contents[u.GetName()] = objectOf(&u)
	}
	return contents, list.GetResourceVersion(), nil
}

func (s store) consistentList(ctx context.Context) (history.Contents, error) {
	contents, _, err := s.list(ctx, "")
	return contents, err
}

// ErrListEnded is the failure of a streamed list whose watch was closed.
var ErrListEnded = errors.New("a streamed list ended before its last object")

// streamedList is consistent too. It is a watch that begins with every object, as newer informers make.
func (s store) streamedList(ctx context.Context) (history.Contents, error) {
	if s.kind.resource == Events.resource {
		return s.consistentList(ctx) // only the watch cache streams lists
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := s.api.Watch(ctx, metav1.ListOptions{
		LabelSelector: s.selector(), SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, AllowWatchBookmarks: true,
	})
	if err != nil {
		return nil, err
	}
	defer stream.Stop()
	contents := history.Contents{}
	for event := range stream.ResultChan() {
		switch u, _ := event.Object.(*unstructured.Unstructured); {
		case event.Type == watch.Error:
			return nil, apierrors.FromObject(event.Object)
		case event.Type == watch.Added:
			contents[u.GetName()] = objectOf(u)
		case u.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true":
			return contents, nil
		}
	}
	return nil, ErrListEnded
}

// swap replaces old with value, either of which may be absent.
func (s store) swap(ctx context.Context, key string, old history.Object, value string) (history.Verb, history.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	expected := strconv.FormatInt(old.Revision, 10)
	if value == history.Absent {
		return history.Delete, history.Object{}, s.api.Delete(ctx, key, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &expected}})
	}
	u := s.kind.blank()
	u.SetName(key)
	u.SetLabels(map[string]string{runLabel: s.run})
	u.SetAnnotations(map[string]string{valueAnnotation: value})
	var err error
	verb := history.Create
	if old.Value == history.Absent {
		u, err = s.api.Create(ctx, u, metav1.CreateOptions{})
	} else {
		verb = history.Update
		u.SetResourceVersion(expected)
		u.SetUID(types.UID(old.UID)) // or an update would create a missing Lease or Event
		u, err = s.api.Update(ctx, u, metav1.UpdateOptions{})
	}
	if err != nil {
		return verb, history.Object{Value: value}, err
	}
	return verb, objectOf(u), nil
}

func outcome(err error) history.Outcome {
	switch {
	case err == nil:
		return history.Done
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err):
		return history.Refused
	}
	return history.Unknown
}
