package local_test

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	kms "k8s.io/kms/pkg/service"

	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/local/layout"
)

// secretValue begins the value of every Secret that these tests write.
const secretValue = "value-of-"

// storedSecrets returns what etcd holds of each, in any namespace.
func (p *plane) storedSecrets(shard string) (values []string) {
	p.t.Helper()
	found, err := p.etcd(shard).Get(p.ctx(), keyspace.Root(p.layout().Record.KeyPrefix)+"secrets/", clientv3.WithPrefix())
	p.Expect(err).NotTo(HaveOccurred())
	for _, kv := range found.Kvs {
		values = append(values, string(kv.Value))
	}
	return values
}

// filesWith returns those of the plane that hold a text.
func (p *plane) filesWith(text string) (paths []string) {
	p.t.Helper()
	p.eachFile(p.dir, func(path string, data []byte) {
		if bytes.Contains(data, []byte(text)) {
			paths = append(paths, path)
		}
	})
	return paths
}

func (p *plane) encryptionFile() string {
	p.t.Helper()
	return string(p.read(layout.Dir(p.dir).PKI().Path(credentials.ServerConfig, credentials.EncryptionFile)))
}

// expectOneKey fails unless every Secret is stored with the only key that the apiserver has, and reads
// correctly. It returns the key's name.
func (p *plane) expectOneKey(shard string) string {
	p.t.Helper()
	state := p.status().Encryption
	p.Expect(state.Phase).To(BeEmpty(), state.Message)
	p.Expect(p.storedSecrets(shard)).To(HaveEach(And(HavePrefix("k8s:enc:secretbox:v1:"+state.Key+":"), Not(ContainSubstring(secretValue)))))
	file := p.encryptionFile()
	p.Expect(file).To(And(ContainSubstring("name: "+state.Key), Not(MatchRegexp(`(?s)name: .*name: `))))
	p.expectSecretsRead()
	return state.Key
}

// expectSecretsRead gets each by itself, because a list may come from the apiserver's cache.
func (p *plane) expectSecretsRead() {
	p.t.Helper()
	api := p.api().CoreV1().Secrets(namespace)
	list, err := api.List(p.ctx(), metav1.ListOptions{})
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(list.Items).NotTo(BeEmpty())
	for _, listed := range list.Items {
		p.Expect(api.Get(p.ctx(), listed.Name, metav1.GetOptions{})).To(HaveField("Data", HaveKeyWithValue("a", []byte(secretValue+listed.Name))))
	}
}

// keeper writes Secrets without pause, and reads back the first and the last that were acknowledged.
type keeper struct {
	p     *plane
	api   typedv1.SecretInterface
	stop  func()
	reads atomic.Int64
	// The rest is the goroutine's until stop.
	acked []string
	wrong []error
}

func (p *plane) keepSecrets() *keeper {
	ctx, cancel := context.WithCancel(p.t.Context())
	var running sync.WaitGroup
	k := &keeper{p: p, api: p.api().CoreV1().Secrets(namespace), stop: func() { cancel(); running.Wait() }}
	p.t.Cleanup(k.stop)
	running.Go(func() { wait.UntilWithContext(ctx, k.round, 200*time.Millisecond) })
	k.awaitMore()
	return k
}

func (k *keeper) round(ctx context.Context) {
	name := fmt.Sprint("kept-", time.Now().UnixMicro())
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{"a": secretValue + name}}
	if _, err := k.api.Create(ctx, secret, metav1.CreateOptions{}); err == nil {
		k.acked = append(k.acked, name)
	}
	if len(k.acked) == 0 {
		return
	}
	for _, name := range []string{k.acked[0], k.acked[len(k.acked)-1]} {
		// The only apiserver is away while it restarts. One that lacks a key answers with an internal error.
		switch got, err := k.api.Get(ctx, name, metav1.GetOptions{}); {
		case apierrors.IsInternalError(err) || apierrors.IsNotFound(err):
			k.wrong = append(k.wrong, err)
		case err != nil:
		case string(got.Data["a"]) != secretValue+name:
			k.wrong = append(k.wrong, fmt.Errorf("%s has %q", name, got.Data))
		default:
			k.reads.Add(1)
		}
	}
}

func (k *keeper) awaitMore() {
	k.p.t.Helper()
	k.p.Eventually(k.reads.Load).Should(BeNumerically(">", k.reads.Load()+2))
}

// check ends the keeper, and fails if a read went wrong or a write is lost.
func (k *keeper) check() {
	k.p.t.Helper()
	k.awaitMore()
	k.stop()
	k.p.Expect(k.wrong).To(BeEmpty())
	held := k.p.objects()
	for _, name := range k.acked {
		k.p.Expect(held).To(HaveKey("secrets/" + name))
	}
	k.p.t.Logf("%d Secrets were written, and %d reads were right", len(k.acked), k.reads.Load())
}

// plugin is a KMS v2 plugin with one key at a time, and the one before until that is destroyed.
type plugin struct {
	endpoint string
	stop     func()

	mu      sync.Mutex
	current string
	keys    map[string]cipher.AEAD
}

func (p *plane) startPlugin() *plugin {
	// A test's own directory is too long for a socket.
	dir, err := os.MkdirTemp("", "kms-")
	p.Expect(err).NotTo(HaveOccurred())
	socket := filepath.Join(dir, "socket")
	k := &plugin{endpoint: "unix://" + socket, keys: map[string]cipher.AEAD{}}
	p.Expect(k.rotate()).To(Succeed())
	server := kms.NewGRPCService(socket, time.Minute, k)
	go func() { _ = server.ListenAndServe() }()
	p.Eventually(socket).Should(BeAnExistingFile())
	k.stop = server.Close
	p.t.Cleanup(func() {
		k.stop()
		_ = os.RemoveAll(dir)
	})
	return k
}

func (k *plugin) rotate() error {
	block, err := aes.NewCipher([]byte(rand.Text()[:16]))
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current = rand.Text()
	k.keys[k.current], err = cipher.NewGCMWithRandomNonce(block)
	return err
}

func (k *plugin) keyID() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.current
}

func (k *plugin) destroy(id string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.keys, id)
}

func (k *plugin) Status(context.Context) (*kms.StatusResponse, error) {
	return &kms.StatusResponse{Version: "v2", Healthz: "ok", KeyID: k.keyID()}, nil
}

func (k *plugin) Encrypt(_ context.Context, _ string, data []byte) (*kms.EncryptResponse, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return &kms.EncryptResponse{KeyID: k.current, Ciphertext: k.keys[k.current].Seal(nil, nil, data, nil)}, nil
}

func (k *plugin) Decrypt(_ context.Context, _ string, request *kms.DecryptRequest) ([]byte, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	key, has := k.keys[request.KeyID]
	if !has {
		return nil, fmt.Errorf("no key %s", request.KeyID)
	}
	return key.Open(nil, nil, request.Ciphertext, nil)
}
