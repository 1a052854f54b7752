// Package rotate asks a plane to replace authorities or the key of its Secrets, and follows its answer. The plane does the
// work, so it goes on when the caller stops waiting.
package rotate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane/runbook"
)

// pickUpTimeout is how long a plane has to notice a request.
const pickUpTimeout = 2 * time.Minute

// Plane is one in a cluster or in a directory.
type Plane interface {
	// Certificates fails while the plane would not act on a request.
	Certificates(ctx context.Context) (v1alpha1.CertificatesStatus, error)
	// So does Encryption.
	Encryption(ctx context.Context) (v1alpha1.EncryptionStatus, error)
	// Annotate adds to the plane's annotations, all at once and durably.
	Annotate(ctx context.Context, annotations map[string]string) error
	Arguments() runbook.Target
}

// Selection is one of: some authorities, all that Shardplane made, the confirmation that root-ca awaits, or the key of Secrets.
type Selection struct {
	Authorities                 []string
	All, Confirm, EncryptionKey bool
}

// Run returns when each rotation has ended or awaits confirmation, with a line on each. An authority
// that is being rotated already is followed, not asked for again.
func Run(ctx context.Context, p Plane, selection Selection, step func(string)) (summary string, err error) {
	if selection.EncryptionKey {
		return rekey(ctx, p, step)
	}
	status, err := p.Certificates(ctx)
	if err != nil {
		return "", err
	}
	if len(status.Authorities) == 0 {
		return "", errors.New("the plane has no authorities yet; " + p.Arguments().Command("status") + " says why")
	}
	f, err := begin(status, selection, time.Now().UTC().Format(time.RFC3339Nano), p.Arguments())
	if err != nil {
		return "", err
	}
	if len(f.annotations) > 0 {
		if err := p.Annotate(ctx, f.annotations); err != nil {
			return "", fmt.Errorf("ask for the rotation: %w", err)
		}
	}
	asked, shown := time.Now(), ""
	var now progress
	err = wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		status, err := p.Certificates(ctx)
		if err != nil {
			return false, err
		}
		if now = f.read(status); now.unanswered != "" && time.Since(asked) > pickUpTimeout {
			return false, fmt.Errorf("the request for %s has not been taken up, or another has replaced it; check %s", now.unanswered, p.Arguments().Command("status"))
		}
		if now.doing != "" && now.doing != shown {
			shown = now.doing
			step(shown)
		}
		return now.doing == "" && now.unanswered == "", nil
	})
	switch {
	case err == nil:
		err = errors.Join(now.failures...)
	case ctx.Err() != nil:
		err = fmt.Errorf("%w; the rotation goes on, and the same command follows it", context.Cause(ctx))
	}
	return strings.Join(append(now.results, f.skipped...), "\n"), err
}

// following is the rotations that one call waits for.
type following struct {
	names       []string
	annotations map[string]string
	skipped     []string
}

func begin(status v1alpha1.CertificatesStatus, selection Selection, request string, target runbook.Target) (following, error) {
	f := following{annotations: map[string]string{}}
	var known, unfinished []string
	for _, a := range status.Authorities {
		if a.Rotation != nil && a.Request != nil && a.Request.Phase == v1alpha1.RequestRunning && (selection.All || slices.Contains(selection.Authorities, a.Name)) {
			unfinished = append(unfinished, a.Request.Request)
		}
	}
	for _, a := range status.Authorities {
		known = append(known, a.Name)
		switch named := slices.Contains(selection.Authorities, a.Name); {
		case selection.Confirm && a.Rotation != nil && a.Rotation.Confirmation != "":
			f.annotations[v1alpha1.ConfirmRotationAnnotation] = a.Rotation.Confirmation
		case !selection.All && !named:
			continue
		case a.Rotation != nil:
		case a.Request != nil && slices.Contains(unfinished, a.Request.Request): // it has done its part of that request
		case a.SecretName == "":
			f.annotations[v1alpha1.RotateAnnotation(a.Name)] = request
		case named:
			return f, fmt.Errorf("%s comes from Secret %s; put a new key there to rotate it", a.Name, a.SecretName)
		default:
			f.skipped = append(f.skipped, fmt.Sprintf("%s: left alone, because it comes from Secret %s", a.Name, a.SecretName))
			continue
		}
		f.names = append(f.names, a.Name)
	}
	for _, name := range selection.Authorities {
		if !slices.Contains(known, name) {
			return f, fmt.Errorf("the plane has no authority %q; its authorities are %s", name, strings.Join(known, ", "))
		}
	}
	if selection.Confirm && len(f.names) == 0 {
		return f, fmt.Errorf("no rotation awaits confirmation; %s starts or follows one, and returns when it does", target.Command("rotate", "--authority", "root-ca"))
	}
	return f, nil
}

// progress is how the rotations stand at one moment.
type progress struct {
	// doing describes one that is under way, and unanswered names one that has not begun.
	doing, unanswered string
	results           []string
	failures          []error
}

func (f following) read(status v1alpha1.CertificatesStatus) (p progress) {
	var busy []v1alpha1.AuthorityStatus
	for _, a := range status.Authorities {
		request, asked := f.annotations[v1alpha1.RotateAnnotation(a.Name)]
		switch r := a.Rotation; {
		case !slices.Contains(f.names, a.Name):
		case asked && (a.Request == nil || a.Request.Request != request):
			p.unanswered = a.Name
		case asked && a.Request.Phase == v1alpha1.RequestFailed:
			p.failures = append(p.failures, fmt.Errorf("%s: %s", a.Name, a.Request.Message))
		case r == nil:
			p.results = append(p.results, fmt.Sprintf("%s: now %s, until %s", a.Name, a.ID, a.ExpirationTime.UTC().Format(time.DateOnly)))
		case r.Confirmation != "" && r.Confirmation != f.annotations[v1alpha1.ConfirmRotationAnnotation]:
			p.results = append(p.results, fmt.Sprintf("%s: both are trusted; %s", a.Name, r.Message))
		default:
			busy = append(busy, a)
		}
	}
	p.doing = Describe(busy)
	return p
}

// Describe says in one line what the first of these rotations waits for. It is empty if there are none.
func Describe(rotating []v1alpha1.AuthorityStatus) string {
	if len(rotating) == 0 {
		return ""
	}
	first := rotating[0]
	text := first.Name
	if others := len(rotating) - 1; others > 0 {
		text += fmt.Sprintf(" (and %d more)", others)
	}
	return strings.TrimSuffix(fmt.Sprintf("%s is at %s: %s", text, first.Rotation.Phase, first.Rotation.Message), ": ")
}
