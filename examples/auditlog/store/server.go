package store

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

const maxBatch = 32 << 20

// Server is the store's HTTP API. It trusts every caller, so it must listen behind the proxy.
type Server struct {
	Log *Log
	// Name goes into the header Served-By.
	Name string
	// Follower refuses batches, which would make its log differ from the writer's.
	Follower bool
}

func (s Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Served-By", s.Name)
	switch r.Method + " " + r.URL.Path {
	case "POST /v1/batches":
		s.accept(w, r)
	case "GET /v1/events":
		s.query(w, r)
	case "GET /v1/log":
		s.tail(w, r)
	case "GET /healthz":
	default:
		http.NotFound(w, r)
	}
}

// event holds the fields of an audit.k8s.io/v1 Event that can be queried.
type event struct {
	AuditID, Verb string
	User          struct{ Username string }
	ObjectRef     struct{ Resource, Namespace, Name string }
}

func (e event) fields() url.Values {
	return url.Values{
		"user": {e.User.Username}, "verb": {e.Verb},
		"resource": {e.ObjectRef.Resource}, "namespace": {e.ObjectRef.Namespace}, "name": {e.ObjectRef.Name},
	}
}

func (s Server) accept(w http.ResponseWriter, r *http.Request) {
	if s.Follower {
		http.Error(w, s.Name+" is a follower; send batches to the -rw Service", http.StatusMisdirectedRequest)
		return
	}
	lines, err := linesOf(http.MaxBytesReader(w, r.Body, maxBatch))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else if err := s.Log.append(lines); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func linesOf(body io.Reader) (*bytes.Buffer, error) {
	var batch struct {
		APIVersion, Kind string
		Items            []json.RawMessage
	}
	if err := json.NewDecoder(body).Decode(&batch); err != nil {
		return nil, err
	}
	if batch.APIVersion != "audit.k8s.io/v1" || batch.Kind != "EventList" {
		return nil, fmt.Errorf("got %q of %q; send an EventList of audit.k8s.io/v1", batch.Kind, batch.APIVersion)
	}
	var lines bytes.Buffer
	for i, item := range batch.Items {
		var e event
		if json.Unmarshal(item, &e) != nil || e.AuditID == "" || json.Compact(&lines, item) != nil {
			return nil, fmt.Errorf("items[%d] is not an event with an auditID", i)
		}
		lines.WriteByte('\n')
	}
	return &lines, nil
}

// query sends the events that match every parameter, oldest first.
func (s Server) query(w http.ResponseWriter, r *http.Request) {
	wanted := r.URL.Query()
	for key := range wanted {
		if !(event{}).fields().Has(key) {
			http.Error(w, fmt.Sprintf("unknown parameter %q; use user, verb, resource, namespace or name", key), http.StatusBadRequest)
			return
		}
	}
	w.Header().Set("Content-Type", "application/jsonl")
	lines := bufio.NewScanner(s.Log.reader())
	lines.Buffer(nil, maxBatch)
	for r.Context().Err() == nil && lines.Scan() {
		var e event
		matches := json.Unmarshal(lines.Bytes(), &e) == nil
		for key := range wanted {
			matches = matches && e.fields().Get(key) == wanted.Get(key)
		}
		if matches {
			_, _ = fmt.Fprintf(w, "%s\n", lines.Bytes())
		}
	}
	if lines.Err() != nil {
		panic(http.ErrAbortHandler) // a part must not pass for the whole answer
	}
}

// tail sends the log from a byte offset on. Its length lets a follower tell a cut response.
func (s Server) tail(w http.ResponseWriter, r *http.Request) {
	log := s.Log.reader()
	from, err := strconv.ParseInt(cmp.Or(r.FormValue("from"), "0"), 10, 64)
	if err != nil || from < 0 || from > log.Size() {
		http.Error(w, fmt.Sprintf("from must be between 0 and %d", log.Size()), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Length", strconv.FormatInt(log.Size()-from, 10))
	_, _ = io.Copy(w, io.NewSectionReader(log, from, log.Size()-from))
}
