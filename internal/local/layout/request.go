package layout

import (
	"context"
	"encoding/json"
	"io"
	"os"

	"github.com/shardplane/shardplane/internal/apiserver/kubebin"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Request asks the supervisor to read the spec again and to retry at once whatever has failed.
type Request struct {
	ID      string  `json:"id"`
	Release Release `json:"release"`
	// Restore is one whose seeds are ready, and Keys are those that its Secrets are stored with.
	Restore *record.Restore `json:"restore,omitempty"`
	Keys    credentials.Set `json:"keys,omitempty"`
}

// Release is the Kubernetes that a plane is to run.
type Release struct {
	Version string `json:"version"`
	// Programs are the paths, by name.
	Programs map[string]string `json:"programs"`
}

// FindRelease fetches what is missing of a version's Programs.
func FindRelease(ctx context.Context, version string, progress io.Writer) (Release, error) {
	programs, err := kubebin.Find(ctx, version, progress, Programs...)
	return Release{Version: version, Programs: programs}, err
}

// Request reads the latest request.
func (d Dir) Request() (r Request, err error) {
	err = readJSON(d.path(runDir, "request.json"), &r)
	return r, err
}

// SaveRequest replaces the request.
func (d Dir) SaveRequest(r Request) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return replace(d.path(runDir, "request.json"), data)
}

// replace is for a file with one writer that need not survive a power cut, and so waits for no disk.
func replace(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
