package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
)

// envelope gives a description a checksum of its own, over Backup without white space.
type envelope struct {
	Format int             `json:"format"`
	SHA256 string          `json:"sha256"`
	Backup json.RawMessage `json:"backup"`
}

var (
	// ErrAltered means that something does not have its checksum.
	ErrAltered = errors.New("it does not have its checksum, so it was altered")
	// ErrLaterFormat means that a later release has written something.
	ErrLaterFormat = errors.New("use a newer release")
)

// Digest is the checksum that backups use.
func Digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Enclose returns a value as one line of JSON, with its format and its checksum.
func Enclose[T any](format int, value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Format: format, SHA256: Digest(data), Backup: data})
}

// Disclose reads what Enclose has written in any format up to the newest, and returns its checksum.
func Disclose[T any](data []byte, newest int, into *T) (digest string, _ error) {
	var e envelope
	err := json.Unmarshal(data, &e)
	var compact bytes.Buffer
	switch {
	case e.Format > newest:
		return "", fmt.Errorf("the backup has format %d and this release reads up to %d; %w", e.Format, newest, ErrLaterFormat)
	case err != nil:
		return "", err
	case e.Format < 1 || json.Compact(&compact, e.Backup) != nil:
		return "", errors.New("it names no format, or describes no backup")
	case Digest(compact.Bytes()) != e.SHA256:
		return "", ErrAltered
	}
	return e.SHA256, json.Unmarshal(e.Backup, into)
}
