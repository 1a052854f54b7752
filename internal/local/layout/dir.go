// Package layout says what lies where in a local plane's directory, and how each of the plane's
// processes is configured from it.
//
// Nothing that outlasts a run holds an absolute path, so a stopped plane's directory may be moved.
package layout

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/atomicfile"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/local/proc"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/internal/plane/runbook"
)

// format is the version of the directory's layout.
const format = 1

const (
	markerFile      = "shardplane.json"
	specFile        = "spec.json"
	recordFile      = "record.json"
	portsFile       = "ports.json"
	annotationsFile = "annotations.json"

	pkiDir       = "pki"
	secretsDir   = "secrets"
	volumesDir   = "volumes"
	emptyDirsDir = "emptydirs"
	logsDir      = "logs"
	runDir       = "run"
)

// Supervisor is the name of the process that runs all the others.
const Supervisor = "supervisor"

// ErrNoPlane means that a directory is missing or empty, or that its plane was never started.
var ErrNoPlane = errors.New("holds no plane")

// Dir is the absolute path of a plane's directory.
type Dir string

type marker struct {
	Format int `json:"format"`
}

// Locate returns the directory at path, and ErrNoPlane if there is none.
func Locate(path string) (Dir, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(abs)
	if errors.Is(err, fs.ErrNotExist) {
		return "", Dir(abs).noPlane()
	}
	return Dir(resolved), err
}

func (d Dir) noPlane() error {
	return fmt.Errorf("%s %w; check --dir, or start one with %s", d, ErrNoPlane, d.Target().Command("local up", "-f", "FILE"))
}

// Target names the plane in a command.
func (d Dir) Target() runbook.Target { return runbook.InDirectory(string(d)) }

// UpCommand starts the plane with the spec that it has.
func (d Dir) UpCommand() string {
	return d.Target().Command("local up", "-f", runbook.ShellWord(d.SpecPath()))
}

// Stopped is the error for a plane that no supervisor runs.
func (d Dir) Stopped() error {
	return errors.New("the plane is stopped; start it with " + d.UpCommand())
}

// Check returns nil for a directory of ours that this release can use, and ErrNoPlane for an empty one.
func (d Dir) Check() error {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return fmt.Errorf("%w; --dir must name a directory that you own", err)
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return e.Name() == "lost+found" || e.Name() == secretsDir || strings.HasPrefix(e.Name(), "."+markerFile+".") // a claim that was cut short
	})
	if len(entries) == 0 {
		return d.noPlane()
	}
	var m marker
	switch err := readJSON(d.path(markerFile), &m); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s is not a plane's directory: it holds %q and no %s; give --dir a new or empty directory", d, entries[0].Name(), markerFile)
	case err != nil:
		return err
	case m.Format > format:
		return fmt.Errorf("%s has format %d and this release reads up to %d; use a newer release", d, m.Format, format)
	case m.Format < 1:
		return fmt.Errorf("%s is not a plane's directory: its %s names no format; give --dir a new or empty directory", d, markerFile)
	}
	return nil
}

// Claim marks an empty directory as ours.
func (d Dir) Claim() error { return writeJSON(d.path(markerFile), marker{Format: format}) }

// MakeSubdirs creates those that are missing.
func (d Dir) MakeSubdirs() error {
	for _, name := range []string{volumesDir, emptyDirsDir, logsDir, runDir} {
		if err := os.MkdirAll(d.path(name), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (d Dir) path(names ...string) string { return filepath.Join(string(d), filepath.Join(names...)) }

// Kubeconfig is the path of the administrator's kubeconfig.
func (d Dir) Kubeconfig() string { return d.path("kubeconfig") }

// PKI holds the plane's keys and certificates.
func (d Dir) PKI() credentials.Dir { return credentials.Dir(d.path(pkiDir)) }

// Logs is the directory of all logs.
func (d Dir) Logs() string { return d.path(logsDir) }

// Log is the path of a process's output.
func (d Dir) Log(process string) string { return d.path(logsDir, process+".log") }

// EtcdConfig is the path of a member's configuration, which is written at each start.
func (d Dir) EtcdConfig(member string) string { return d.path(runDir, member+".yaml") }

// Slot locates a process.
func (d Dir) Slot(process string) proc.Slot { return proc.Slot(d.path(runDir, process+".pid")) }

// Slots locates every process that has ever run here.
func (d Dir) Slots() []proc.Slot {
	var slots []proc.Slot
	entries, _ := os.ReadDir(d.path(runDir)) // without it, there are none
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), ".pid"); ok {
			slots = append(slots, d.Slot(name))
		}
	}
	return slots
}

// SpecPath is the path of the spec that was last accepted.
func (d Dir) SpecPath() string { return d.path(specFile) }

// Spec reads the spec that was last accepted.
func (d Dir) Spec() (*v1alpha1.HostedControlPlane, error) {
	var hcp v1alpha1.HostedControlPlane
	err := readJSON(d.SpecPath(), &hcp)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, d.noPlane()
	}
	return &hcp, err
}

// Hosted returns the spec as a cluster would have it: in a namespace, and with the requests as its annotations.
func (d Dir) Hosted() (*v1alpha1.HostedControlPlane, error) {
	hcp, err := d.Spec()
	if err != nil {
		return nil, err
	}
	hcp.Namespace = cmp.Or(hcp.Namespace, metav1.NamespaceDefault)
	hcp.Annotations, err = d.Annotations()
	return hcp, err
}

// SaveSpec replaces the accepted spec.
func (d Dir) SaveSpec(hcp *v1alpha1.HostedControlPlane) error { return writeJSON(d.SpecPath(), hcp) }

// Record reads the plane's record, and returns ErrNoPlane only if there never was one.
func (d Dir) Record() (*record.Record, error) {
	data, err := os.ReadFile(d.path(recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		for _, later := range []string{specFile, portsFile} {
			if _, err := os.Stat(d.path(later)); err == nil {
				return nil, fmt.Errorf("%s is missing, and the plane's data cannot be used without it; put it back, or start anew in another directory", d.path(recordFile))
			}
		}
		return nil, d.noPlane()
	}
	if err != nil {
		return nil, err
	}
	rec, err := record.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.path(recordFile), err)
	}
	return rec, nil
}

// SaveRecord returns once the record is on disk. While a supervisor runs, it alone may call this.
func (d Dir) SaveRecord(rec *record.Record) error {
	data, err := rec.Encode()
	if err != nil {
		return err
	}
	return atomicfile.Write(d.path(recordFile), data)
}

func readJSON[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is damaged (%w); restore it from a backup", path, err)
	}
	return nil
}

func writeJSON[T any](path string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(path, append(data, '\n'))
}
