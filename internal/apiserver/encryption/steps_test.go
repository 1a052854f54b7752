package encryption_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/apiserver/encryption"
)

var desiredShards = []v1alpha1.Encryption{
	{},
	{Type: v1alpha1.EncryptNothing},
	{Type: v1alpha1.EncryptWithKMS, KMS: &v1alpha1.KMSPlugin{Name: "a", Endpoint: "unix:///a"}},
	{Type: v1alpha1.EncryptWithKMS, KMS: &v1alpha1.KMSPlugin{Name: "identity", Endpoint: "unix:///b"}},
}

// providers is what an apiserver that starts with the keyring reads with. The first writes.
func providers(g Gomega, r encryption.Keyring) (all []string) {
	file, err := r.Configuration()
	g.Expect(err).NotTo(HaveOccurred())
	var config apiserverv1.EncryptionConfiguration
	g.Expect(yaml.UnmarshalStrict(file, &config)).To(Succeed())
	for _, provider := range config.Resources[0].Providers {
		text, err := json.Marshal(provider)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(all).NotTo(ContainElement(string(text)), "kube-apiserver refuses a plugin that is listed twice")
		all = append(all, string(text))
	}
	return all
}

// world is three apiservers that restart when they like, and the provider that each Secret is stored with.
type world struct {
	g       Gomega
	ring    encryption.Keyring
	want    v1alpha1.Encryption
	request string
	servers [3]server
	secrets map[int]string
}

type server struct {
	serial    int
	providers []string
}

func (w *world) restart(i int) { w.servers[i] = server{w.ring.Serial, providers(w.g, w.ring)} }

func (w *world) advance() {
	var seen encryption.Observation
	if slices.ContainsFunc(w.servers[:], func(s server) bool { return s.serial != w.ring.Serial }) {
		seen.Lagging = "one lags"
	} else if seen.Rewritten = w.ring.Phase == v1alpha1.EncryptionRewrite; seen.Rewritten {
		for name := range w.secrets {
			w.secrets[name] = w.servers[0].providers[0]
		}
	}
	next, _ := w.ring.Advance(w.want, w.request, seen)
	stored, err := next.Encode()
	w.g.Expect(err).NotTo(HaveOccurred())
	w.ring, err = encryption.Decode(stored)
	w.g.Expect(err).NotTo(HaveOccurred())
}

func (w *world) settle() {
	for range 12 {
		for i := range w.servers {
			w.restart(i)
		}
		w.advance()
	}
}

// restore brings back a backup's Secrets. Its apiservers start only afterwards.
func (w *world) restore(backup world) {
	w.ring, w.secrets = w.ring.Admit(backup.ring), maps.Clone(backup.secrets)
	for i := range w.servers {
		w.restart(i)
	}
}

func TestEveryAPIServerAlwaysReadsEverySecret(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 7))
		w := world{g: NewWithT(t), want: desiredShards[random.IntN(len(desiredShards))], secrets: map[int]string{}}
		w.ring = encryption.New(w.want, false)
		w.settle()
		backup := world{ring: w.ring, secrets: map[int]string{}}
		for step := range 120 {
			switch i, dice := random.IntN(3), random.IntN(40); {
			case dice < 2:
				w.want = desiredShards[random.IntN(len(desiredShards))]
			case dice < 4:
				w.request = fmt.Sprint(step)
			case dice < 6:
				backup = world{ring: w.ring, secrets: maps.Clone(w.secrets)}
			case dice < 7:
				w.restore(backup)
			case dice < 14:
				w.secrets[random.IntN(4)] = w.servers[i].providers[0]
			case dice < 22:
				w.advance()
			default:
				w.restart(i)
			}
			for _, s := range w.servers {
				for name, provider := range w.secrets {
					if !slices.Contains(s.providers, provider) {
						t.Fatalf("seed %d, step %d: an apiserver cannot read Secret %d", seed, step, name)
					}
				}
			}
		}
		w.secrets[0] = w.servers[0].providers[0]
		w.settle()
		status := w.ring.Status(w.want, w.request, encryption.Observation{})
		w.g.Expect(status.Phase).To(BeEmpty(), "seed %d", seed)
		w.g.Expect(w.ring.Keys).To(HaveLen(1), "seed %d", seed)
		w.g.Expect(w.secrets).To(HaveEach(w.servers[0].providers[0]), "seed %d", seed)
	}
}

func TestAPluginThatNeverServedIsGivenUpAtOnce(t *testing.T) {
	g, lagging := NewWithT(t), encryption.Observation{Lagging: "none starts"}
	before := encryption.New(desiredShards[0], false)
	ring, _ := before.Advance(desiredShards[2], "", lagging)
	g.Expect(ring.Keys).To(HaveLen(2))
	ring, _ = ring.Advance(desiredShards[0], "", lagging)
	g.Expect(ring.Keys).To(Equal(before.Keys))
}

func TestAPluginsNewKeyRestartsTheAPIServersFirst(t *testing.T) {
	before := encryption.New(desiredShards[2], false)
	ring, _ := before.Advance(desiredShards[2], "1", encryption.Observation{})
	NewWithT(t).Expect(ring).To(And(HaveField("Phase", v1alpha1.EncryptionRewrite), HaveField("Serial", before.Serial+1), HaveField("Keys", before.Keys)))
}
