package volumecopy

import (
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strconv"
)

// offsetHeader says where in the file the body of a response starts.
const offsetHeader = "Copy-Offset"

// Source serves the volume at root. The caller must authenticate its clients.
func Source(root *os.Root) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, serve func(http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			err := serve(w, r)
			if errors.Is(err, fs.ErrPermission) {
				err = fmt.Errorf("user %d may not read it; %s: %w", os.Geteuid(), needsPrivilege, err)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	handle("GET /manifest", func(w http.ResponseWriter, _ *http.Request) error {
		manifest, err := scan(root)
		if err == nil {
			abortOn(gob.NewEncoder(w).Encode(manifest))
		}
		return err
	})
	handle("GET /file", func(w http.ResponseWriter, r *http.Request) error { return sendFile(w, r, root) })
	return mux
}

// sendFile sends what follows the bytes that the client has, or everything if those are wrong,
// as they may be after a power cut.
func sendFile(w http.ResponseWriter, r *http.Request, root *os.Root) error {
	query := r.URL.Query()
	offset, err := strconv.ParseInt(query.Get("have"), 10, 64)
	if err != nil {
		return err
	}
	f, err := root.Open(query.Get("path"))
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	length, sum, err := digest(io.LimitReader(f, offset))
	if err != nil {
		return err
	}
	if length != offset || sum != query.Get("sha256") {
		offset = 0
	}
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return err
	}
	w.Header().Set(offsetHeader, strconv.FormatInt(offset, 10))
	sent, err := io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{f}, make([]byte, chunkSize))
	if sent > 0 {
		abortOn(err) // the client resumes, and then gets the error as a status
	}
	return err
}

// abortOn breaks a response that has begun, so that it cannot pass for a whole one.
func abortOn(err error) {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
}

func digest(r io.Reader) (length int64, sum string, err error) {
	hash := sha256.New()
	length, err = io.Copy(hash, r)
	return length, hex.EncodeToString(hash.Sum(nil)), err
}
