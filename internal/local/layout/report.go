package layout

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"time"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// Report is the supervisor's answer, which it keeps up to date.
type Report struct {
	// Request is the ID of the last request since which the plane has been observed anew.
	Request string `json:"request"`
	// Status is what the resource of a plane in a cluster has.
	Status v1alpha1.HostedControlPlaneStatus `json:"status"`
	// Error says why the spec is not acted on.
	Error string `json:"error,omitempty"`
	// Failure says why a process cannot run, if waiting is unlikely to cure that.
	Failure string `json:"failure,omitempty"`
	// AwaitsTenant is true when nothing is under way but work that the plane's own objects are in the way of.
	AwaitsTenant bool `json:"awaitsTenant,omitempty"`
	// Notes say what a person must see to, that work too.
	Notes []string `json:"notes,omitempty"`
}

// reportBytes are set aside for the report, which is written over itself so that it can tell of a full disk.
// A checksum shows a reader that came in between.
const reportBytes = 32 << 10

func (d Dir) reportFile() string { return d.path(runDir, "report") }

// Report reads the latest report, which may be that of a supervisor that has ended, or empty.
func (d Dir) Report() (r Report) {
	for range 20 {
		stored, err := os.ReadFile(d.reportFile())
		if err != nil {
			break
		}
		line, _, _ := bytes.Cut(stored, []byte("\n"))
		if sum, data, _ := bytes.Cut(line, []byte(" ")); string(sum) == checksum(data) && json.Unmarshal(data, &r) == nil {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return r
}

// SaveReport replaces the report.
func (d Dir) SaveReport(r Report) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(d.reportFile(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	stored := fmt.Appendf(nil, "%s %s\n", checksum(data), data)
	_, err = file.Write(append(stored, bytes.Repeat([]byte(" "), max(0, reportBytes-len(stored)))...))
	return errors.Join(err, file.Close())
}

func checksum(data []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(data)) }

// CheckSupervisor returns an error if the one that runs is of a release that writes no such report.
func (d Dir) CheckSupervisor() error {
	if _, err := os.Stat(d.reportFile()); errors.Is(err, fs.ErrNotExist) && d.Slot(Supervisor).Running() {
		return fmt.Errorf("an earlier release started this plane; run %s, and then %s", d.Target().Command("local down"), d.UpCommand())
	}
	return nil
}
