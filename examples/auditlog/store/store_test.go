package store

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"
)

const (
	created = `{"auditID":"1","verb":"create","user":{"username":"ada"}}`
	deleted = `{"auditID":"2","verb":"delete","user":{"username":"ada"}}`
)

func batch(items ...string) string {
	return `{"apiVersion":"audit.k8s.io/v1","kind":"EventList","items":[` + strings.Join(items, ",") + `]}`
}

func open(t *testing.T, dir string) *Log {
	log, err := Open(dir)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = log.Close() })
	return log
}

func call(s Server, method, target, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(method, target, strings.NewReader(body)))
	return w
}

func TestBatchesAndQueries(t *testing.T) {
	g, s := NewWithT(t), Server{Log: open(t, t.TempDir())}
	g.Expect(call(s, "POST", "/v1/batches", batch(strings.ReplaceAll(created, ",", ",\n"), deleted))).To(HaveHTTPStatus(http.StatusOK))
	for _, bad := range []string{"", "{}", batch(created, "7"), batch(created, "{}")} {
		g.Expect(call(s, "POST", "/v1/batches", bad)).To(HaveHTTPStatus(http.StatusBadRequest))
	}
	g.Expect(call(s, "GET", "/v1/events", "")).To(HaveHTTPBody(created + "\n" + deleted + "\n"))
	g.Expect(call(s, "GET", "/v1/events?user=ada&verb=delete", "")).To(HaveHTTPBody(deleted + "\n"))
	g.Expect(call(s, "GET", "/v1/events?usr=ada", "")).To(HaveHTTPStatus(http.StatusBadRequest))
}

func TestOnlyWholeLinesSurvive(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	file := filepath.Join(dir, "events.jsonl")
	g.Expect(os.WriteFile(file, []byte(created+"\n"+deleted[:20]), 0o600)).To(Succeed())
	log := open(t, dir)
	g.Expect(log.append(io.MultiReader(strings.NewReader(deleted), iotest.ErrReader(io.ErrUnexpectedEOF)))).NotTo(Succeed())
	g.Expect(os.ReadFile(file)).To(BeEquivalentTo(created + "\n"))
}

func TestFollower(t *testing.T) {
	g := NewWithT(t)
	writer, follower := Server{Log: open(t, t.TempDir())}, Server{Log: open(t, t.TempDir()), Follower: true}
	server := httptest.NewServer(writer)
	defer server.Close()
	for _, item := range []string{created, deleted} {
		g.Expect(call(follower, "POST", "/v1/batches", batch(item))).To(HaveHTTPStatus(http.StatusMisdirectedRequest))
		g.Expect(call(writer, "POST", "/v1/batches", batch(item))).To(HaveHTTPStatus(http.StatusOK))
		g.Expect(follower.Log.CatchUp(t.Context(), server.Client(), server.URL)).To(Succeed())
	}
	g.Expect(call(follower, "GET", "/v1/events", "")).To(HaveHTTPBody(created + "\n" + deleted + "\n"))
}

func FuzzLinesOf(f *testing.F) {
	f.Add(batch(created, deleted))
	f.Add(batch("{\n\"auditID\":\"a\\nb\"}"))
	f.Fuzz(func(t *testing.T, body string) {
		if lines, err := linesOf(strings.NewReader(body)); err == nil {
			for line := range bytes.Lines(lines.Bytes()) {
				NewWithT(t).Expect(json.Valid(line)).To(BeTrue(), "%q", line)
			}
		}
	})
}
