package rotate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
)

// rekey returns once no apiserver has the old key. A request that is under way is followed, not made again.
func rekey(ctx context.Context, p Plane, step func(string)) (summary string, err error) {
	status, err := p.Encryption(ctx)
	if err != nil {
		return "", err
	}
	request := time.Now().UTC().Format(time.RFC3339Nano)
	switch {
	case status.Key == "":
		return "", errors.New("the plane has no keys yet; " + p.Arguments().Command("status") + " says why")
	case status.Request != nil && status.Request.Phase == v1alpha1.RequestRunning:
		request = status.Request.Request
	default:
		if err := p.Annotate(ctx, map[string]string{v1alpha1.RotateEncryptionAnnotation: request}); err != nil {
			return "", fmt.Errorf("ask for the rotation: %w", err)
		}
	}
	busy := time.Now()
	err = wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (_ bool, err error) {
		switch status, err = p.Encryption(ctx); {
		case err != nil:
			return false, err
		case status.Request != nil && status.Request.Request == request && status.Request.Phase != v1alpha1.RequestRunning:
			return true, nil
		case status.Phase != "":
			busy = time.Now()
			step(encryption.Describe(status))
		case time.Since(busy) > pickUpTimeout:
			return false, errors.New("the request has not been taken up, or another has replaced it; check " + p.Arguments().Command("status"))
		}
		return false, nil
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return "", fmt.Errorf("%w; the rotation goes on, and the same command follows it", context.Cause(ctx))
	case err != nil:
		return "", err
	case status.Request.Phase == v1alpha1.RequestFailed:
		return "", errors.New(status.Request.Message)
	}
	return status.Request.Message, nil
}
