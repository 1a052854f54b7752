package encryption

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
)

const maxRetired = 4

// Observation is what a runtime has seen of the apiservers.
type Observation struct {
	// Lagging says why they are not all known to run with this keyring, if they are not.
	Lagging string
	// Rewritten means that every Secret has been stored again since they do. Until then, Failure may say why not.
	Rewritten bool
	Failure   string
}

// Advance takes at most one step towards the spec and the latest request. news is empty if it took none.
func (r Keyring) Advance(want v1alpha1.Encryption, request string, seen Observation) (_ Keyring, news string) {
	switch i := r.next(); {
	case r.Phase == "":
		return r.begin(want, request)
	case r.Phase == v1alpha1.EncryptionDistribute && !r.Keys[i].is(want):
		// It has never written. This waits for no apiserver, because a plugin that is missing keeps them from starting.
		r = r.with(slices.Delete(slices.Clone(r.Keys), i, i+1))
		r.Phase, r.Next = v1alpha1.EncryptionRewrite, ""
		return r.answer(v1alpha1.RequestFailed, "the new key is given up, because the spec wants another")
	case seen.Lagging != "":
	case r.Phase == v1alpha1.EncryptionDistribute:
		r = r.with(slices.Concat(r.Keys[i:i+1], r.Keys[:i], r.Keys[i+1:]))
		r.Phase, r.Next = v1alpha1.EncryptionRewrite, ""
		return r, "Secrets are now written with " + r.Keys[0].Name
	case r.Phase == v1alpha1.EncryptionRewrite && seen.Rewritten:
		retired := slices.DeleteFunc(slices.Clone(r.Keys[1:]), func(k Key) bool { return k.Type != v1alpha1.EncryptWithKey || slices.ContainsFunc(r.Retired, k.same) })
		r.Retired = append(retired, r.Retired...)
		r.Retired = r.Retired[:min(len(r.Retired), maxRetired)]
		r = r.with(r.Keys[:1])
		r.Phase, r.Loan = v1alpha1.EncryptionDropOld, Loan{}
		return r, "every Secret has been rewritten"
	case r.Phase == v1alpha1.EncryptionDropOld:
		r.Phase = ""
		return r.answer(v1alpha1.RequestSucceeded, "every Secret is stored with "+r.Keys[0].Name+", and no apiserver has another key")
	}
	return r, ""
}

// begin starts from a keyring of one key.
func (r Keyring) begin(want v1alpha1.Encryption, request string) (_ Keyring, news string) {
	asked, fits := r.asked(request), r.Keys[0].is(want)
	if asked {
		r.Answer = v1alpha1.RequestStatus{Request: record.Request(request), Phase: v1alpha1.RequestRunning}
	}
	switch {
	case fits && !asked:
		return r, ""
	case fits && want.Type == v1alpha1.EncryptNothing:
		return r.answer(v1alpha1.RequestFailed, "Secrets are not encrypted; set spec.encryption.type to Key")
	case fits && want.KMS != nil:
		// An apiserver that runs would go on writing with the plugin's former key for a minute.
		r.Phase, r.Serial = v1alpha1.EncryptionRewrite, r.Serial+1
		return r, "Secrets are to be rewritten with the plugin's present key"
	}
	key := newKey(want)
	r = r.with(append(slices.Clone(r.Keys), key))
	r.Phase, r.Next = v1alpha1.EncryptionDistribute, key.Name
	return r, "the apiservers are to read with " + key.Name + " too"
}

func (r Keyring) asked(request string) bool {
	return request != "" && record.Request(request) != r.Answer.Request
}

func (r Keyring) answer(phase v1alpha1.RequestPhase, message string) (Keyring, string) {
	if r.Answer.Phase == v1alpha1.RequestRunning {
		r.Answer.Phase, r.Answer.Message = phase, message
	}
	return r, message
}

// next is the index of the key that is being distributed, or -1. A plugin may have the name of the key that writes.
func (r Keyring) next() int {
	for i, key := range r.Keys {
		if i > 0 && key.Name == r.Next {
			return i
		}
	}
	return -1
}

func (r Keyring) with(keys []Key) Keyring {
	if !equality.Semantic.DeepEqual(keys, r.Keys) {
		r.Keys, r.Serial = keys, r.Serial+1
	}
	return r
}

// FollowPlugin takes up another socket for a plugin that the keyring has. No stored Secret names the socket.
func (r Keyring) FollowPlugin(want v1alpha1.Encryption) Keyring {
	i := slices.IndexFunc(r.Keys, func(k Key) bool { return k.is(want) })
	if want.KMS == nil || i < 0 {
		return r
	}
	keys := slices.Clone(r.Keys)
	keys[i] = newKey(want)
	return r.with(keys)
}

// Status describes the keyring. It tells nothing of a step that Advance has only just taken.
func (r Keyring) Status(want v1alpha1.Encryption, request string, seen Observation) v1alpha1.EncryptionStatus {
	if len(r.Keys) == 0 {
		return v1alpha1.EncryptionStatus{}
	}
	status := v1alpha1.EncryptionStatus{Type: r.Keys[0].Type, Key: r.Keys[0].Name, Phase: r.Phase, Message: seen.Lagging}
	if r.Answer.Request != "" {
		status.Request = &r.Answer
	}
	switch {
	case r.Phase == "" && r.Keys[0].is(want) && !r.asked(request):
		status.Message = ""
	case r.Phase == "":
		status.Phase = v1alpha1.EncryptionDistribute
	case r.Phase == v1alpha1.EncryptionRewrite && seen.Lagging == "":
		status.Message = cmp.Or(seen.Failure, "Secrets are being stored again")
	}
	return status
}

// Describe says in one line what a change of key waits for. It is empty if there is none.
func Describe(status v1alpha1.EncryptionStatus) string {
	if status.Phase == "" {
		return ""
	}
	return strings.TrimSuffix(fmt.Sprintf("the key of Secrets is at %s: %s", status.Phase, status.Message), ": ")
}

// Obstacle says why no step may be taken now, whatever keys the apiservers have.
func Obstacle(p *plane.Plane) string {
	switch rec := p.Record; {
	case rec.Restore != nil:
		return "the plane is being restored"
	case rec.Move != nil:
		return "kinds are being moved"
	case p.Quiesced():
		return "no apiserver runs"
	case slices.ContainsFunc(rec.Shards, func(s record.Shard) bool { return s.Phase == record.Halted || s.Phase == record.Rebuilding }):
		return "a shard is being rebuilt"
	}
	return ""
}
