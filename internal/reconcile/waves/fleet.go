package waves

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Fleet collects the standings of one operator's planes.
type Fleet struct {
	// Limit is how many planes have their turn at once.
	Limit int
	// Namespaces returns those that have a plane. It is asked until it has answered once.
	Namespaces func() (sets.Set[string], error)
	// Wake is called for each plane whose answer has changed.
	Wake func(namespace string)

	mu        sync.Mutex
	unheard   sets.Set[string]
	standings map[string]Standing
	answers   map[string]Answer
}

// Report notes how a plane stands. One that has gone is Exempt.
func (f *Fleet) Report(namespace string, s Standing) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.standings == nil {
		unheard, err := f.Namespaces()
		if err != nil {
			return err
		}
		f.unheard, f.standings = unheard, map[string]Standing{}
	}
	f.note(namespace, s)
	return nil
}

// Ask answers a plane that waits. With Begin its turn counts, until it reports otherwise.
func (f *Fleet) Ask(namespace string) Answer {
	f.mu.Lock()
	defer f.mu.Unlock()
	answer := f.answers[namespace]
	if answer == Begin {
		f.note(namespace, Standing{Wave: f.standings[namespace].Wave, State: Rolling})
	}
	return answer
}

// HeldUpBy reports whether a later wave waits for a plane that is Unbuilt.
func (f *Fleet) HeldUpBy(namespace string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.answers[namespace] == AwaitHealth
}

func (f *Fleet) note(namespace string, s Standing) {
	if s.State == Exempt {
		s = Standing{}
	}
	if f.standings[namespace] == s && !f.unheard.Has(namespace) {
		return
	}
	if f.standings[namespace] = s; s.State == Exempt {
		delete(f.standings, namespace)
	}
	if f.unheard.Delete(namespace).Len() > 0 {
		return
	}
	before := f.answers
	f.answers = decide(f.standings, f.Limit)
	for namespace, answer := range f.answers {
		if answer != before[namespace] {
			f.Wake(namespace)
		}
	}
	for namespace := range before {
		if f.answers[namespace] == Unknown && f.standings[namespace].State == Unbuilt {
			f.Wake(namespace)
		}
	}
}
