package credentials

import (
	"cmp"
	"fmt"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// scraperWait is for the one party that cannot be restarted or asked: kubelet takes a minute or
// more to update a scraper's files, and the sidecar's.
const scraperWait = 2 * time.Minute

// Observation is what a runtime has seen of the processes that use a State.
type Observation struct {
	// TakenUp means that every process runs, was started with this State's AtStart, and has no
	// predecessor that is still stopping. Otherwise Lagging says what is missing.
	TakenUp bool
	Lagging string
	// Published means that the hosted API has been told this State's Publication.
	Published bool
	// Scraped is false where there are no sidecars.
	Scraped bool
}

// Change is a step that a rotation took.
type Change struct {
	Message string
	Failed  bool
	// Lost is true when it tells of key material that went missing, which calls for a warning.
	Lost bool
}

// Advance takes each rotation at most one step further, and starts those that the spec or the
// annotations ask for. It is pure. After a change, the caller saves the record and calls Sync again.
func (s *State) Advance(trust *record.Trust, annotations map[string]string, seen Observation) []Change {
	var changes []Change
	for _, a := range s.authorities {
		if a.news != "" {
			// Nobody has been seen with what was made of the loss, so it is only recorded.
			trust.SetRotation(a.rotation)
			changes = append(changes, Change{Message: a.item.Name + ": " + a.news, Lost: true})
			continue
		}
		next, change := s.step(a, annotations, seen)
		if next == a.rotation {
			continue
		}
		if next.Step != a.rotation.Step {
			next.Since, next.CutOff = s.stamp(), time.Time{}
		}
		if !overlaps(next.Step) {
			next.Lost, next.Orphans = false, ""
		}
		trust.SetRotation(next)
		change.Message = a.item.Name + ": " + change.Message
		changes = append(changes, change)
	}
	return changes
}

// AnswerAsNew answers the requests that a plane is created with, which its new authorities meet.
func (s *State) AnswerAsNew(trust *record.Trust, annotations map[string]string) {
	for _, a := range s.authorities {
		if request := a.request(annotations); request != "" {
			a.rotation.Answer = v1alpha1.RequestStatus{Request: request, Phase: v1alpha1.RequestSucceeded, Message: "it was made with the plane"}
			trust.SetRotation(a.rotation)
		}
	}
}

// request returns the one that has not been taken up, if there is one.
func (a *authority) request(annotations map[string]string) string {
	request := record.Request(annotations[v1alpha1.RotateAnnotation(a.item.Name)])
	if request == a.rotation.Answer.Request {
		return ""
	}
	return request
}

func (s *State) step(a *authority, annotations map[string]string, seen Observation) (record.Rotation, Change) {
	r := a.rotation
	to := func(step record.RotationStep, message string) (record.Rotation, Change) {
		r.Step = step
		return r, Change{Message: message}
	}
	answer := func(phase v1alpha1.RequestPhase, message string) Change {
		if r.Answer.Phase == v1alpha1.RequestRunning {
			r.Answer.Phase, r.Answer.Message = phase, message
		}
		return Change{Message: message, Failed: phase == v1alpha1.RequestFailed}
	}
	if s.abandons(a) {
		change := answer(v1alpha1.RequestFailed, "it stays, because the new authority has expired")
		r.Step, r.To, r.Confirmation = record.Tidy, a.current.ID(), ""
		return r, change
	}
	if s.waitsFor(a, annotations, seen) != "" {
		return r, Change{}
	}
	switch r.Step {
	case record.Prepare:
		if a.next == nil {
			change := answer(v1alpha1.RequestFailed, fmt.Sprintf("it stays, because Secret %s offers no other", a.secret))
			r.Step = record.Tidy
			return r, change
		}
		r.To = a.next.ID()
		return to(record.TrustBoth, "the old and the new authority are both to be trusted")
	case record.TrustBoth:
		if a.item.Name == rootCA.Name {
			return to(record.Offer, "clients' certificates now come from the new authority")
		}
		return to(record.Reissue, "all certificates now come from the new authority")
	case record.Offer:
		// No annotation that was left behind or set in advance can match this.
		r.Confirmation = fmt.Sprintf("%s-%d", r.To, s.now.Unix())
		return to(record.Await, "give workers and users the new bundle and new certificates, then run "+s.target.Command("rotate", "--confirm"))
	case record.Await:
		r.Confirmation = ""
		return to(record.Reissue, "confirmed; all certificates now come from the new authority")
	case record.Reissue:
		return to(record.DropOld, "the old authority is being dropped")
	case record.DropOld:
		return to(record.Tidy, "no process trusts the old authority")
	case record.Tidy:
		change := answer(v1alpha1.RequestSucceeded, "the rotation has ended with authority "+a.current.ID())
		r.Step = ""
		return r, change
	}
	request := a.request(annotations)
	if request != "" {
		r.Answer = v1alpha1.RequestStatus{Request: request, Phase: v1alpha1.RequestRunning}
	}
	switch {
	case a.outdated() || request != "" && a.secret == "":
		return to(record.Prepare, "a rotation begins")
	case request != "":
		change := answer(v1alpha1.RequestFailed, fmt.Sprintf("it comes from Secret %s; put a new key there to rotate it", a.secret))
		return r, change
	}
	return r, Change{}
}

// abandons reports whether an expired successor is given up, because the spec offers a usable one or wants none.
// What it signed is worthless by then, so nothing is lost.
func (s *State) abandons(a *authority) bool {
	return a.stranded(s.now) && (a.secret == "" || a.supplied != nil)
}

// waitsFor says what holds a rotation at its step, if anything.
func (s *State) waitsFor(a *authority, annotations map[string]string, seen Observation) string {
	switch r := a.rotation; {
	case r.Step == "" || r.Step == record.Prepare:
		return ""
	case a.stranded(s.now):
		return "the new authority has expired; renew its Secret, or put another key there"
	case r.Step == record.Tidy && a.public() && !seen.Published:
		return "the hosted API has yet to stop publishing the old authority"
	case r.Step == record.Tidy:
		return ""
	case r.Step == record.Await && annotations[v1alpha1.ConfirmRotationAnnotation] != r.Confirmation:
		return "give workers and users the new bundle and new certificates, then run " + s.target.Command("rotate", "--confirm")
	case !seen.TakenUp:
		return cmp.Or(seen.Lagging, "not every process has restarted")
	case seen.Scraped && a.concernsScraper() && s.now.Before(r.Since.Add(scraperWait)):
		return "scrapers have until " + r.Since.Add(scraperWait).Format(time.RFC3339) + " to read their files again"
	}
	return ""
}

// concernsScraper reports whether the next step would lock out a scraper that has not seen this one.
func (a *authority) concernsScraper() bool {
	step := a.rotation.Step
	if a.item.Name == etcdMetricsSigner.Name {
		return step == record.TrustBoth || step == record.Reissue && a.vouched == nil
	}
	return a.servesScraper && step == record.TrustBoth && a.vouched == nil
}

// Publication returns the bundles that the hosted API must be told before a rotation can end, if any.
func (s *State) Publication() (clients, frontProxy []byte, due bool) {
	for _, a := range s.authorities {
		due = due || a.public() && a.rotation.Step == record.Tidy
	}
	return s.trust(rootCA), s.trust(frontProxySigner), due
}
