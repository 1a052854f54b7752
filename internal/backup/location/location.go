// Package location reads and prints the places where backups are kept.
//
// It imports only the standard library, so that validation can use it. Package objstore opens
// what it describes.
package location

import (
	"net/url"
	"path"
	"path/filepath"
	"strings"
)

// VolumeMount is where pods mount the claim of a Volume.
const VolumeMount = "/backups"

// Kind is a sort of storage.
type Kind int

// The kinds of location.
const (
	Directory Kind = iota // a path on this machine, of a directory or a file
	S3                    // s3://BUCKET[/PREFIX][?endpoint=URL&region=R]
	Volume                // pvc://CLAIM[/DIR]
	Web                   // https://..., read only
)

// Location names an object, or a place that holds objects. Make one with Parse.
type Location struct {
	Kind Kind
	// Name is the bucket of S3 or the claim of a Volume.
	Name string
	// Path is the clean path of a Directory. For S3 and a Volume it has no slash at either end,
	// and is empty at the top.
	Path string
	// Endpoint and Region are set for S3, if the text gave them.
	Endpoint, Region string
	// URL is the whole address of Web, which may hold secrets.
	URL string
}

// Join appends path elements, and keeps the query. For S3 they must hold no "?".
func (l Location) Join(names ...string) Location {
	below := strings.Trim(path.Join(names...), "/")
	if below == "" {
		return l
	}
	switch l.Kind {
	case Directory:
		l.Path = filepath.Join(l.Path, below)
	case S3, Volume:
		l.Path = strings.TrimPrefix(path.Join("/", l.Path, below), "/")
	case Web:
		// The rest stays byte for byte, as a signature may cover it.
		base, query := cutQuery(l.URL)
		l.URL = strings.TrimSuffix(base, "/") + (&url.URL{Path: "/" + below}).EscapedPath() + query
	}
	return l
}

// Parent returns the folder that a directory, a volume or S3 has the location in.
func (l Location) Parent() Location {
	if l.Kind == Directory {
		l.Path = filepath.Dir(l.Path)
	} else {
		l.Path = strings.TrimPrefix(path.Dir("/"+l.Path), "/")
	}
	return l
}

// String returns the text that Parse reads back as l.
func (l Location) String() string {
	switch l.Kind {
	case S3:
		return "s3://" + path.Join(l.Name, l.Path) + l.query()
	case Volume:
		return "pvc://" + path.Join(l.Name, l.Path)
	case Web:
		return l.URL
	}
	if looksLikeURL(l.Path) || strings.HasPrefix(l.Path, " ") {
		return "./" + l.Path
	}
	return l.Path
}

// query needs no escapes, because Parse admits no endpoint or region that would.
func (l Location) query() string {
	var pairs []string
	if l.Endpoint != "" {
		pairs = append(pairs, "endpoint="+l.Endpoint)
	}
	if l.Region != "" {
		pairs = append(pairs, "region="+l.Region)
	}
	if len(pairs) == 0 {
		return ""
	}
	return "?" + strings.Join(pairs, "&")
}

// Redacted is String for messages and status: an https URL loses its query and its userinfo.
func (l Location) Redacted() string {
	if l.Kind != Web {
		return l.String()
	}
	u, err := url.Parse(l.URL)
	if err != nil {
		return "https://"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// Claim returns the PersistentVolumeClaim of a Volume, and "" for any other kind.
func (l Location) Claim() string {
	if l.Kind != Volume {
		return ""
	}
	return l.Name
}

// Absolute resolves a relative Directory against the working directory, and leaves the rest alone.
func (l Location) Absolute() (Location, error) {
	if l.Kind != Directory {
		return l, nil
	}
	var err error
	l.Path, err = filepath.Abs(l.Path)
	return l, err
}

func cutQuery(address string) (base, query string) {
	if i := strings.IndexAny(address, "?#"); i >= 0 {
		return address[:i], address[i:]
	}
	return address, ""
}
