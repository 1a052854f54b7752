package store

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// CatchUp appends what the writer at url has and this log lacks.
func (l *Log) CatchUp(ctx context.Context, client *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s/v1/log?from=%d", url, l.size.Load()), nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return fmt.Errorf("%s: %s: %s", request.URL, response.Status, reason)
	}
	return l.append(response.Body)
}
