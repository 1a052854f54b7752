package objstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/shardplane/shardplane/internal/backup/location"
)

const maxRedirects = 10

var errReadOnly = errors.New("an https location is read only and names one file; use s3://, pvc:// or a directory")

// web is the one object at an https URL.
type web struct {
	at        location.Location
	transport http.RoundTripper
}

func openWeb(l location.Location, a Access) (Store, error) {
	transport, err := a.transport()
	if err != nil {
		return nil, err
	}
	return web{at: l, transport: a.guard(transport)}, nil
}

func (w web) Put(context.Context, string, io.Reader) error {
	return failure("write", w.at, "", errReadOnly)
}

func (w web) List(context.Context) ([]Object, error) {
	return nil, failure("list", w.at, "", errReadOnly)
}

func (w web) Delete(context.Context, string) error { return failure("delete", w.at, "", errReadOnly) }

func (w web) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if name != "" {
		return nil, failure("read", w.at, name, errAbsent)
	}
	ctx, release := operation(ctx)
	explain := func(err error) error { return failure("read", w.at, "", explainNetwork(ctx, err)) }
	content, err := w.follow(ctx)
	if err != nil {
		defer release()
		return nil, explain(err)
	}
	return body{ctx, content, explain, release}, nil
}

// follow does without http.Client, which puts a URL's query in its errors and in Referer.
func (w web) follow(ctx context.Context) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, w.at.URL, nil)
	if err != nil {
		return nil, err
	}
	first := request.URL
	for range maxRedirects {
		if password, _ := first.User.Password(); first.User != nil && request.URL.Host == first.Host {
			request.SetBasicAuth(first.User.Username(), password)
		}
		response, err := w.transport.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		next, err := judge(response)
		if next == nil && err == nil {
			return response.Body, nil
		}
		_ = response.Body.Close()
		if err != nil {
			return nil, err
		}
		if request, err = http.NewRequestWithContext(ctx, http.MethodGet, next.String(), nil); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the server redirected %d times; give the file's own URL", maxRedirects)
}

// judge returns where a response redirects to, or why it is of no use, or neither.
func judge(response *http.Response) (*url.URL, error) {
	// Not the server's own wording, which might repeat the query.
	status := fmt.Sprintf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch response.StatusCode {
	case http.StatusOK:
		if response.ContentLength < 0 && len(response.TransferEncoding) == 0 {
			return nil, errors.New("the server does not say where the file ends; download it and give its path")
		}
		return nil, nil
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		next, err := response.Location()
		if err != nil || next.Scheme != "https" {
			return nil, errors.New("the server redirected to an address that is not https; download the file and give its path")
		}
		return next, nil
	case http.StatusNotFound, http.StatusGone:
		return nil, classified{status, fs.ErrNotExist}
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, classified{status + "; if the URL is presigned, check that it is whole and has not expired", fs.ErrPermission}
	}
	return nil, errors.New(status)
}
