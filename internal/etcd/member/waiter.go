package member

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// Disk is what a member says of its volume. Pods of one release send it to operators of later ones.
type Disk struct {
	FreeBytes int64 `json:"freeBytes"`
	// Revision is how far the data has come, if that is known.
	Revision int64 `json:"revision,omitempty"`

	// The rest is set only while the member is kept from starting. Ticket names that wait.
	Ticket string `json:"ticket,omitempty"`
	// Waiting says why. Held is true when the reason lies with the shard, and Halted when it is that phase.
	Waiting string `json:"waiting,omitempty"`
	Held    bool   `json:"held,omitempty"`
	Halted  bool   `json:"halted,omitempty"`
	// HasData is true when the data can be read to its end. If it cannot, Damage says why.
	HasData bool   `json:"hasData,omitempty"`
	Damage  string `json:"damage,omitempty"`
	// Identity is the data's, unless it has no label. Term and Index end its log.
	Identity *record.Identity `json:"identity,omitempty"`
	Term     uint64           `json:"term,omitempty"`
	Index    uint64           `json:"index,omitempty"`
}

// Waiter prepares a member for one start, and between attempts says what keeps it from that.
// The zero value is ready for use.
type Waiter struct {
	// These belong to the caller of Prepare. Reading the data is slow, so it is read again only
	// when its stamp changes.
	ticket, stamp string
	contents      Disk

	mu   sync.Mutex
	disk Disk
}

// Prepare is Member.Prepare for a member that can be ordered to rebuild its shard.
func (w *Waiter) Prepare(ctx context.Context, m Member, configFile string, read ReadRecord) (Start, error) {
	if w.ticket == "" {
		w.ticket = rand.Text()
	}
	m.ticket = w.ticket
	start, err := m.Prepare(ctx, configFile, read)
	var disk Disk
	if err == nil {
		w.ticket, w.stamp, disk.Revision = "", "", m.StoredRevision()
	} else {
		if stamp := m.stamp(); stamp != w.stamp {
			w.stamp, w.contents = stamp, m.inspect()
		}
		held, isHeld := errors.AsType[Held](err)
		disk = w.contents
		disk.Ticket, disk.Waiting, disk.Held, disk.Halted = w.ticket, err.Error(), isHeld, held.halted
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.disk = disk
	return start, err
}

// Disk describes a volume as the last attempt left it.
func (w *Waiter) Disk(volume string) (disk Disk, err error) {
	w.mu.Lock()
	disk = w.disk
	w.mu.Unlock()
	disk.FreeBytes, err = defrag.FreeBytes(volume)
	return disk, err
}

func (m Member) stamp() string {
	stamp := m.DataDir()
	for _, path := range []string{databaseFile(m.DataDir()), logDir(m.DataDir())} {
		if info, err := os.Stat(path); err == nil {
			stamp += fmt.Sprint(" ", info.Size(), info.ModTime())
		}
	}
	return stamp
}

func (m Member) inspect() Disk {
	log, err := m.logSegment()
	if _, missing := os.Stat(databaseFile(m.DataDir())); log == "" && err == nil && missing != nil {
		return Disk{}
	}
	s, err := readStored(m.DataDir())
	if err != nil {
		return Disk{Damage: strings.ReplaceAll(err.Error(), "\n", ": ")}
	}
	return Disk{HasData: true, Identity: m.label(), Revision: s.revision, Term: s.term, Index: s.index}
}
