package testshard

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
)

// Case is one line of a decision table: members, each a word of flags, then => and the expected step.
type Case struct {
	Name string
	// Flags has a word for each member. The members are called m0, m1 and so on.
	Flags []string
	State etcdcluster.State
	Want  string
}

// Cases reads a decision table. A comment names the cases after it. These flags shape the State,
// and callers give meaning to any others:
//
//	L  leads    D  is down    Q  has no quorum    N  is a learner    X  is in another cluster    G  is not listed
func Cases(t testing.TB, path string) (cases []Case) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var name string
	for line := range strings.Lines(string(text)) {
		given, want, isCase := strings.Cut(line, "=>")
		if comment, ok := strings.CutPrefix(line, "#"); ok {
			name = strings.TrimSpace(comment)
		} else if isCase {
			flags := strings.Fields(given)
			cases = append(cases, Case{Name: name, Flags: flags, State: StateOf(flags), Want: strings.TrimSpace(want)})
		}
	}
	if len(cases) == 0 {
		t.Fatalf("%s has no cases", path)
	}
	return cases
}

// StateOf builds a state from a word of flags for each member. Later members are further ahead.
func StateOf(words []string) etcdcluster.State {
	state := make(etcdcluster.State, len(words))
	var listed []etcdcluster.Seat
	var voters int
	for i, flags := range words {
		if strings.Contains(flags, "G") {
			continue
		}
		seat := etcdcluster.Seat{ID: uint64(i + 1), PeerURL: strconv.Itoa(i), Learner: strings.Contains(flags, "N")}
		if listed = append(listed, seat); !seat.Learner {
			voters++
		}
	}
	for i, flags := range words {
		has := func(flag string) bool { return strings.Contains(flags, flag) }
		m := etcdcluster.MemberState{Answers: true, ClusterID: 1, Leader: has("L"), Learner: has("N"), AppliedIndex: uint64(i)}
		m.Name, m.PeerURL = "m"+strconv.Itoa(i), strconv.Itoa(i)
		if has("X") {
			m.ClusterID = 2
		}
		switch {
		case has("D") || has("G"):
			m.Answers, m.Problem = false, "is down"
		case has("Q"):
			m.Problem = "has no quorum"
		case has("N"):
			m.Problem = "is a learner"
		default:
			m.Quorate, m.Healthy, m.Voters, m.Listed = true, true, voters, listed
		}
		state[i] = m
	}
	return state
}
