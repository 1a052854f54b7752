package remote

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

const (
	// pickUpTimeout is how long the operator has to notice a request.
	pickUpTimeout = time.Minute
	pollInterval  = 500 * time.Millisecond
)

// ask sets each annotation to request, in one write.
func (p *Plane) ask(ctx context.Context, hcp *v1alpha1.HostedControlPlane, request string, annotations ...string) error {
	patch := client.MergeFrom(hcp.DeepCopy())
	for _, annotation := range annotations {
		metav1.SetMetaDataAnnotation(&hcp.ObjectMeta, annotation, request)
	}
	if err := p.client.Patch(ctx, hcp, patch); err != nil {
		return fmt.Errorf("annotate the plane with the request: %w", err)
	}
	return nil
}

// await reads the plane until done. With a complaint, it gives up after pickUpTimeout.
func (p *Plane) await(ctx context.Context, complaint string, done func(*v1alpha1.HostedControlPlane) (bool, error)) error {
	for began := time.Now(); ; {
		hcp, err := p.get(ctx)
		if err != nil {
			return err
		}
		if ok, err := done(hcp); ok || err != nil {
			return err
		}
		if complaint != "" && time.Since(began) > pickUpTimeout {
			return errors.New(complaint + "; check that it runs")
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}

// awaitAnswer returns the message with which a request about a shard has succeeded.
func (p *Plane) awaitAnswer(ctx context.Context, shard, annotation, request string, answerIn func(*v1alpha1.ShardStatus) *v1alpha1.RequestStatus) (string, error) {
	message, err := p.awaitOutcome(ctx, annotation, request, request, func(hcp *v1alpha1.HostedControlPlane) *v1alpha1.RequestStatus {
		if s := reported(hcp, shard); s != nil {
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
func (p *Plane) awaitOutcome(ctx context.Context, annotation, value, id string, answerIn func(*v1alpha1.HostedControlPlane) *v1alpha1.RequestStatus) (string, error) {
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
	err := p.await(ctx, "the operator has not taken up the request, which still stands", takenUp)
	if err == nil && answer.Phase == v1alpha1.RequestRunning {
		err = p.await(ctx, "", func(hcp *v1alpha1.HostedControlPlane) (bool, error) {
			_, err := takenUp(hcp)
			return answer.Phase != v1alpha1.RequestRunning, err
		})
	}
	switch {
	case err != nil:
		return "", err
	case answer.Phase == v1alpha1.RequestFailed:
		return "", refusal(answer.Message)
	}
	return answer.Message, nil
}
