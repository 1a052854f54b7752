package request

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

const (
	// pickUpTimeout is how long a plane has to notice a request.
	pickUpTimeout = time.Minute
	// A local plane's status is a file.
	pollInterval, localPollInterval = 500 * time.Millisecond, 20 * time.Millisecond
)

// PollInterval is the time between two reads of the plane's status.
func (p Plane) PollInterval() time.Duration {
	if p.isLocal() {
		return localPollInterval
	}
	return pollInterval
}

// ask sets each annotation to request, in one write.
func (p Plane) ask(ctx context.Context, request string, annotations ...string) error {
	all := map[string]string{}
	for _, annotation := range annotations {
		all[annotation] = request
	}
	if err := p.Annotate(ctx, all); err != nil {
		return fmt.Errorf("annotate the plane with the request: %w", err)
	}
	return nil
}

// Request sets an annotation, and returns the message with which the request has succeeded. id is its value as status repeats it.
func (p Plane) Request(ctx context.Context, annotation, value, id string, answerIn func(*v1alpha1.HostedControlPlane) *v1alpha1.RequestStatus) (string, error) {
	if err := p.ask(ctx, value, annotation); err != nil {
		return "", err
	}
	return p.awaitOutcome(ctx, annotation, value, id, answerIn)
}

// newRequest is a value that no earlier request has had.
func newRequest() string { return time.Now().UTC().Format(time.RFC3339Nano) }

var errPaused = errors.New("the plane is paused; remove spec.pausedUntil and ask again")

// CheckActedOn refuses a request that would stand until the plane is acted on again, and might then
// meet other data than it was meant for.
func CheckActedOn(hcp *v1alpha1.HostedControlPlane) error {
	if condition(hcp, v1alpha1.ConditionProgressing).Reason == v1alpha1.ReasonPaused {
		return errPaused
	}
	if c := condition(hcp, v1alpha1.ConditionValidConfiguration); c.Status == metav1.ConditionFalse && c.Reason != v1alpha1.ReasonUnsupportedField {
		return fmt.Errorf("the plane's spec is not acted on, so correct it and ask again: %s", c.Message)
	}
	return nil
}

// Await reads the plane until done. With a complaint, it gives up after pickUpTimeout.
func (p Plane) Await(ctx context.Context, complaint string, done func(*v1alpha1.HostedControlPlane) (bool, error)) error {
	for began := time.Now(); ; {
		hcp, err := p.Get(ctx)
		if err != nil {
			return err
		}
		if ok, err := done(hcp); ok || err != nil {
			return err
		}
		if err := offline(hcp); err != nil {
			return err
		}
		if complaint != "" && time.Since(began) > pickUpTimeout {
			return errors.New(complaint + "; check that it runs")
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(p.PollInterval()):
		}
	}
}

// AwaitAnswer returns the message with which a request about a shard has succeeded.
func (p Plane) AwaitAnswer(ctx context.Context, shard, annotation, request string, answerIn func(*v1alpha1.ShardStatus) *v1alpha1.RequestStatus) (string, error) {
	message, err := p.awaitOutcome(ctx, annotation, request, request, func(hcp *v1alpha1.HostedControlPlane) *v1alpha1.RequestStatus {
		if s := Reported(hcp, shard); s != nil {
			return answerIn(s)
		}
		return nil
	})
	if errors.As(err, new(refusal)) {
		return "", fmt.Errorf("shard %s: %w", shard, err)
	}
	return message, err
}

// refusal is the message of a request that has failed.
type refusal string

func (r refusal) Error() string { return string(r) }

// awaitOutcome returns the message with which a request has succeeded. id is its value as status repeats it.
func (p Plane) awaitOutcome(ctx context.Context, annotation, value, id string, answerIn func(*v1alpha1.HostedControlPlane) *v1alpha1.RequestStatus) (string, error) {
	var answer *v1alpha1.RequestStatus
	takenUp := func(hcp *v1alpha1.HostedControlPlane) (bool, error) {
		if found := answerIn(hcp); found != nil && found.Request == id {
			answer = found
			return true, nil
		}
		if hcp.Annotations[annotation] != value {
			return false, errors.New("another request has replaced this one; its answer will be in the plane's status")
		}
		return false, nil
	}
	err := p.Await(ctx, p.reconciler()+" has not taken up the request, which still stands", takenUp)
	if err == nil && answer.Phase == v1alpha1.RequestRunning {
		err = p.Await(ctx, "", func(hcp *v1alpha1.HostedControlPlane) (bool, error) {
			_, err := takenUp(hcp)
			return answer.Phase != v1alpha1.RequestRunning, err
		})
	}
	switch {
	case err != nil && ctx.Err() != nil:
		if answer != nil && answer.Message != "" {
			err = fmt.Errorf("%w (%s)", err, answer.Message)
		}
		return "", fmt.Errorf("%w, and the request still stands; %s says how it goes on", err, p.Arguments().Command("status"))
	case err != nil:
		return "", err
	case answer.Phase == v1alpha1.RequestFailed:
		return "", refusal(answer.Message)
	}
	return answer.Message, nil
}
