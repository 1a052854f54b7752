package objstore

import (
	"encoding/pem"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
)

func TestWeb(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect to http was followed") }))
	defer plain.Close()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		redirects := map[string]string{"/moved": "/file?hush", "/loop": "/loop?hush", "/plain": plain.URL + "?hush", "/bad": "/%zz?hush"}
		_, password, _ := r.BasicAuth()
		switch path := r.URL.Path; {
		case redirects[path] != "":
			w.Header().Set("Location", redirects[path])
			w.WriteHeader(http.StatusFound)
		case path == "/file" && r.URL.RawQuery == "hush" && r.Referer() == "", path == "/private" && password == "hush":
			_, _ = io.WriteString(w, "content")
		case path == "/private":
			w.WriteHeader(http.StatusForbidden)
		case path == "/short":
			w.Header().Set("Content-Length", "100")
		case path == "/unframed":
			w.Header().Set("Transfer-Encoding", "identity")
		case path == "/silent":
			<-r.Context().Done()
		default:
			http.NotFound(w, r)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	access := Access{StallLimit: 3 * time.Second}.WithSecret(map[string][]byte{caKey: ca})
	at := func(path string) Store { return open(t, server.URL+path+"?hush", access) }

	g.Expect(read(t, at("/file"), "")).To(BeEquivalentTo("content"))
	g.Expect(read(t, at("/moved"), "")).To(BeEquivalentTo("content"))
	g.Expect(read(t, open(t, strings.Replace(server.URL, "//", "//user:hush@", 1)+"/private", access), "")).To(BeEquivalentTo("content"))
	for path, want := range map[string]types.GomegaMatcher{
		"/none":     MatchError(fs.ErrNotExist),
		"/private":  MatchError(fs.ErrPermission),
		"/plain":    saying("not https"),
		"/bad":      saying("not https"),
		"/loop":     saying("redirected 10 times"),
		"/short":    saying("closed before the transfer was complete"),
		"/unframed": saying("where the file ends"),
		"/silent":   saying("made no progress"),
	} {
		g.Expect(errorOf(read(t, at(path), ""))).To(And(want, Not(saying("hush"))), path)
	}
	g.Expect(errorOf(read(t, open(t, server.URL+"/file?hush", Access{}), ""))).To(And(saying("the store's CA"), Not(saying("hush"))))

	store := at("/silent")
	g.Expect(errorOf(store.Get(t.Context(), "below"))).To(MatchError(fs.ErrNotExist))
	for _, err := range []error{store.Put(t.Context(), "a", noise(1)), errorOf(store.List(t.Context())), store.Delete(t.Context(), "a")} {
		g.Expect(err).To(And(saying("read only"), Not(saying("hush"))))
	}
}
