package restore_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/restore"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/testutil/testshard"
)

// asker sends requests to a plane that runs.
type asker struct {
	*plane.Plane
	now time.Time
}

func newAsker(t *testing.T) *asker { return &asker{testshard.Plane(t, "{}"), time.Now()} }

func (a *asker) request(from string) string {
	return fmt.Sprintf(`{"from": %q, "confirm": %q}`, from, a.Record.Confirmation())
}

func (a *asker) consider(annotation string) v1alpha1.RestoreStatus {
	restore.Consider(a.Plane, annotation, func(location.Location) error { return nil }, a.now)
	return restore.Status(a.Record, "")
}

func failedWith(text string) OmegaMatcher {
	return And(HaveField("Phase", v1alpha1.RequestFailed), HaveField("Message", ContainSubstring(text)))
}

func TestARequestThatComesBackIsRefused(t *testing.T) {
	for name, meanwhile := range map[string]func(*asker, string){
		"after it failed, and another did": func(a *asker, request string) {
			a.consider(request)
			restore.Withdraw(a.Record, "no such Secret")
			a.consider("nonsense")
		},
		"after a move": func(a *asker, _ string) {
			a.Record.BeginMove(a.DesiredSpec, a.now)
			a.Record.Move = nil
		},
		"to a plane that a backup tool has put back": func(a *asker, _ string) { a.Record.Home = "another UID" },
	} {
		a := newAsker(t)
		request := a.request("/backup")
		meanwhile(a, request)
		NewWithT(t).Expect(a.consider(request)).To(failedWith("confirm is not"), name)
	}
}

func TestARequestDoesNotLieInWait(t *testing.T) {
	g, a := NewWithT(t), newAsker(t)
	request := a.request("https://example.com/a?signature=hidden")
	g.Expect(a.consider(request)).To(And(HaveField("Phase", v1alpha1.RequestRunning), HaveField("From", "https://example.com/a")))
	a.now = a.now.Add(2 * time.Hour)
	g.Expect(a.consider(request)).To(failedWith("not read within"))

	request = a.request("/b")
	a.consider(request)
	restore.Decline(a.Record, request, "the plane was paused")
	g.Expect(a.consider(request)).To(failedWith("paused; the plane is as it was"))

	request = a.request("/c")
	restore.Decline(a.Record, request, "the plane was paused")
	g.Expect(a.consider(request)).To(failedWith("paused; ask again"))

	a.consider(a.request("/d"))
	g.Expect(a.consider("")).To(failedWith("removed or replaced"))
}
