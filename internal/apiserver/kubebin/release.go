package kubebin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	officialRelease = "https://dl.k8s.io/release"
	stallTimeout    = time.Minute
	maxChecksumSize = 1024
	mebibyte        = 1 << 20
)

var errStalled = fmt.Errorf("no data for %s", stallTimeout)

// download fetches one program of the official release, and runs it only if its checksum matches.
func (c cache) download(ctx context.Context, staging, name string) error {
	base := cmp.Or(strings.TrimRight(os.Getenv(releaseEnv), "/"), officialRelease)
	if base == officialRelease && runtime.GOOS != "linux" && name != Kubectl {
		return fmt.Errorf("the official release has %s only for Linux; install micromamba", name)
	}
	url := strings.Join([]string{base, c.version, "bin", runtime.GOOS, runtime.GOARCH, name}, "/")
	c.say("Downloading %s", url)

	want, err := publishedChecksum(ctx, url+".sha256")
	if err != nil {
		return err
	}
	staged := filepath.Join(staging, name)
	f, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	hash := sha256.New()
	err = get(ctx, url, func(body io.Reader, size int64) error {
		_, err := io.Copy(io.MultiWriter(f, hash, &meter{cache: c, name: name, size: size}), body)
		return err
	})
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	if got := hash.Sum(nil); !bytes.Equal(got, want) {
		return fmt.Errorf("%s has the SHA-256 checksum %x, but the release lists %x", url, got, want)
	}
	return c.admit(ctx, staged)
}

func publishedChecksum(ctx context.Context, url string) (sum []byte, err error) {
	err = get(ctx, url, func(body io.Reader, _ int64) error {
		text, err := io.ReadAll(io.LimitReader(body, maxChecksumSize))
		if err != nil {
			return err
		}
		digits, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
		if sum, err = hex.DecodeString(digits); err != nil || len(sum) != sha256.Size {
			return errors.New("not a SHA-256 checksum")
		}
		return nil
	})
	return sum, err
}

// get hands the body to read. A slow link may take as long as it needs; a silent one may not.
func get(ctx context.Context, url string, read func(body io.Reader, size int64) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer stall.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("download %s: %s", url, resp.Status)
	}
	if err := read(io.TeeReader(resp.Body, watchdog{stall}), resp.ContentLength); err != nil {
		return fmt.Errorf("download %s: %w", url, err)
	}
	return nil
}

// watchdog puts its timer off for as long as data flows.
type watchdog struct{ timer *time.Timer }

func (w watchdog) Write(p []byte) (int, error) {
	w.timer.Reset(stallTimeout)
	return len(p), nil
}

// meter reports a download in steps of 16 MiB, in plain lines that suit a log as well as a terminal.
type meter struct {
	cache      cache
	name       string
	size, done int64
}

func (m *meter) Write(p []byte) (int, error) {
	const step = 16 * mebibyte
	before := m.done
	m.done += int64(len(p))
	switch {
	case m.done/step == before/step && m.done != m.size:
	case m.size > 0:
		m.cache.say("  %s: %d of %d MiB", m.name, m.done/mebibyte, m.size/mebibyte)
	default:
		m.cache.say("  %s: %d MiB", m.name, m.done/mebibyte)
	}
	return len(p), nil
}
