package relay

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	certutil "k8s.io/client-go/util/cert"

	"github.com/shardplane/shardplane/internal/testutil/testrouter"
)

func start(t *testing.T, r relay) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- r.serve(ctx, listener) }()
	t.Cleanup(func() {
		stop()
		NewWithT(t).Expect(<-ended).To(Succeed())
	})
	return listener.Addr().String()
}

func newPair(t *testing.T) (cert, key string) {
	t.Helper()
	g, dir := NewWithT(t), t.TempDir()
	cert, key = filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	certPEM, keyPEM, err := certutil.GenerateSelfSignedCertKey("localhost", nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.WriteFile(cert, certPEM, 0o600)).To(Succeed())
	g.Expect(os.WriteFile(key, keyPEM, 0o600)).To(Succeed())
	return cert, key
}

func TestAPodReachesTheAPI(t *testing.T) {
	g := NewWithT(t)
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the API") }))
	defer api.Close()
	// The client checks the API's own certificate, for an address.
	through := func(address string) (string, error) {
		config := api.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
		config.ServerName = "127.0.0.1"
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+address, nil)
		g.Expect(err).NotTo(HaveOccurred())
		response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return "", err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		return string(body), err
	}
	g.Expect(through(start(t, relay{to: api.Listener.Addr().String()}))).To(Equal("the API"))

	cert, key := newPair(t)
	routes := map[string]string{"localhost": start(t, relay{to: api.Listener.Addr().String(), cert: cert, key: key})}
	far := fmt.Sprint("localhost:", testrouter.Start(t, "127.0.0.1", func(name string) string { return routes[name] }))
	g.Expect(through(far)).Error().To(HaveOccurred(), "a pod's own handshake has no name")
	g.Expect(through(start(t, relay{to: far, ca: cert}))).To(Equal("the API"))

	stranger, _ := newPair(t)
	g.Expect(through(start(t, relay{to: far, ca: stranger}))).Error().To(HaveOccurred())
}
