package member

import (
	"cmp"
	"encoding/json"
	"strings"
)

// inheritedPrefix and the token of a former incarnation name the key that says how much of its log a
// rebuild took over. A later rebuild passes the key on with the data, and an empty start has none.
const inheritedPrefix = "shardplane/inherited/"

const inheritedFormat = 1

// logEnd is the last entry of a member's log.
type logEnd struct {
	Format int    `json:"format"`
	Term   uint64 `json:"term"`
	Index  uint64 `json:"index"`
}

func (s stored) end() logEnd { return logEnd{Format: inheritedFormat, Term: s.term, Index: s.index} }

// covers is raft's rule: a log that is at least as up to date has all that the other knew to be committed.
func (e logEnd) covers(other logEnd) bool {
	return cmp.Or(cmp.Compare(e.Term, other.Term), cmp.Compare(e.Index, other.Index)) >= 0
}

// inheritance is by the token of the former incarnation.
type inheritance map[string]logEnd

// note takes in one of a shard's keys. It passes over what it cannot read, and that data is then kept.
func (i inheritance) note(key, value []byte) {
	var end logEnd
	token, named := strings.CutPrefix(string(key), inheritedPrefix)
	if named && json.Unmarshal(value, &end) == nil && end.Format == inheritedFormat {
		i[token] = end
	}
}

// has reports whether the shard took over all that was acknowledged of some data. It reads all of that data.
func (i inheritance) has(old setAside) bool {
	taken, found := i[old.identity.Incarnation.Token]
	if !found {
		return false
	}
	data, err := readStored(old.dir)
	return err == nil && taken.covers(data.end())
}
