package volumecopy

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
)

const chunkSize = 64 << 10

// ErrUnreachable marks the errors that go away when the source comes back.
var ErrUnreachable = errors.New("the old volume is not served")

// Remote is a [Source] somewhere else.
type Remote struct {
	Client *http.Client
	URL    string
}

func (r Remote) get(ctx context.Context, path string, read func(*http.Response) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL+path, nil)
	if err != nil {
		return err
	}
	response, err := r.Client.Do(request)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, errors.Unwrap(err))
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
		return fmt.Errorf("read the old volume: %s", bytes.TrimSpace(reason))
	}
	return read(response)
}

func (r Remote) manifest(ctx context.Context) (manifest []entry, err error) {
	err = r.get(ctx, "/manifest", func(response *http.Response) error {
		if err := gob.NewDecoder(response.Body).Decode(&manifest); err != nil {
			return fmt.Errorf("%w: %w", ErrUnreachable, err)
		}
		return nil
	})
	return manifest, err
}

// download makes f equal to the source's file, and returns how many of its bytes it could keep.
func (r Remote) download(ctx context.Context, path string, f *os.File) (kept int64, err error) {
	have, sum, err := digest(f)
	if err != nil {
		return 0, err
	}
	query := url.Values{"path": {path}, "have": {strconv.FormatInt(have, 10)}, "sha256": {sum}}
	err = r.get(ctx, "/file?"+query.Encode(), func(response *http.Response) (err error) {
		if kept, err = strconv.ParseInt(response.Header.Get(offsetHeader), 10, 64); err != nil {
			return err
		}
		return writeFrom(f, kept, response.Body)
	})
	return kept, err
}

var zeros [chunkSize]byte

// writeFrom replaces what f holds from offset on. Runs of zeros become holes, so that a sparse
// file fits a volume of the old one's size.
func writeFrom(f *os.File, offset int64, body io.Reader) error {
	if err := f.Truncate(offset); err != nil {
		return err
	}
	chunk := make([]byte, chunkSize)
	for {
		n, readErr := body.Read(chunk)
		var err error
		if bytes.Equal(chunk[:n], zeros[:n]) {
			err = f.Truncate(offset + int64(n))
		} else {
			_, err = f.WriteAt(chunk[:n], offset)
		}
		offset += int64(n)
		switch {
		case err != nil:
			return err
		case errors.Is(readErr, io.EOF):
			return nil
		case readErr != nil:
			return fmt.Errorf("%w: %w", ErrUnreachable, readErr)
		}
	}
}
