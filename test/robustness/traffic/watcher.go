package traffic

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/shardplane/shardplane/internal/delay"
	"github.com/shardplane/shardplane/test/robustness/history"
)

const retryPause = 250 * time.Millisecond

// watcher keeps a view as a reflector does. It never ends a watch itself, which would cure a stale one.
type watcher struct {
	store store
	now   func() time.Duration
	// cached lets the apiserver answer a repeated list from its cache.
	cached bool

	mu    sync.Mutex
	view  history.Contents
	steps []history.Step
	// breaks counts the streams that have ended since the last drop.
	breaks int
}

func (w *watcher) run(ctx context.Context) {
	for seen := ""; ctx.Err() == nil; delay.Sleep(ctx, retryPause) {
		if !w.cached {
			seen = ""
		}
		var listed history.Contents
		var err error
		if listed, seen, err = w.store.list(ctx, seen); err != nil {
			continue
		}
		w.take(history.Step{List: listed, Object: history.Object{Revision: revision(seen)}})
		for resumable := true; resumable && ctx.Err() == nil; delay.Sleep(ctx, retryPause) {
			seen, resumable = w.watch(ctx, seen)
			w.mu.Lock()
			w.breaks++
			w.mu.Unlock()
		}
	}
}

// watch follows one stream to its end, and returns the last resourceVersion in it.
func (w *watcher) watch(ctx context.Context, from string) (seen string, resumable bool) {
	stream, err := w.store.api.Watch(ctx, metav1.ListOptions{LabelSelector: w.store.selector(), ResourceVersion: from, AllowWatchBookmarks: true})
	if err != nil {
		return from, !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err)
	}
	defer stream.Stop()
	seen = from
	for event := range stream.ResultChan() {
		u, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			return seen, false
		}
		seen = u.GetResourceVersion()
		step := history.Step{Key: u.GetName(), Object: objectOf(u)}
		if event.Type == watch.Deleted {
			step.Value = history.Absent
		}
		if event.Type != watch.Bookmark {
			w.take(step)
		}
	}
	return seen, true
}

func (w *watcher) take(step history.Step) {
	w.mu.Lock()
	defer w.mu.Unlock()
	step.At = w.now()
	w.view, w.steps = w.view.Apply(step), append(w.steps, step)
}

// look returns the steps that have not been dropped, and whether they lead to want.
func (w *watcher) look(want history.Contents) (steps []history.Step, equal bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.steps), maps.Equal(w.view, want)
}

func (w *watcher) drop(steps int) (breaks int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.steps, w.breaks, breaks = w.steps[steps:], 0, w.breaks
	return breaks
}
