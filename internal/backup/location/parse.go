package location

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxLength = 1024
	forms     = "s3://BUCKET/PREFIX, pvc://CLAIM/DIR, https://HOST/PATH or a path"
)

var (
	// What is meant as a URL, typos included. A colon alone is not enough: file names hold times.
	urlPattern   = regexp.MustCompile(`^(?i:([a-z][a-z0-9+._-]*):/|(s3|pvc|https?|file)(?::|;/|//))`)
	claimPattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)

	errTooLong = fmt.Errorf("the location is longer than %d characters; use a shorter one", maxLength)
)

// Parse reads a location in one of the forms that Kind lists. Its errors never repeat a password
// or the query of an https URL.
func Parse(text string) (Location, error) {
	if err := checkText(text); err != nil {
		return Location{}, err
	}
	l, err := parse(text)
	if err != nil {
		return Location{}, err
	}
	if utf8.RuneCountInString(l.String()) > maxLength {
		return Location{}, errTooLong
	}
	return l, nil
}

func checkText(text string) error {
	switch {
	case text == "":
		return errors.New("the location is empty; use " + forms)
	case utf8.RuneCountInString(text) > maxLength:
		return errTooLong
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return errors.New("the location holds a line break, a control character or invalid UTF-8; remove it")
	case text[0] == ' ':
		return errors.New("the location starts with a space; remove it")
	}
	return nil
}

func looksLikeURL(text string) bool { return urlPattern.MatchString(text) }

func parse(text string) (Location, error) {
	match := urlPattern.FindStringSubmatch(text)
	if match == nil {
		return Location{Kind: Directory, Path: filepath.Clean(text)}, nil
	}
	scheme := match[1] + match[2]
	var parseRest func(string) (Location, error)
	switch strings.ToLower(scheme) {
	case "s3":
		parseRest = parseS3
	case "pvc":
		parseRest = parseVolume
	case "https":
		parseRest = parseWeb
	case "file":
		parseRest = parseFile
	case "http":
		return Location{}, errors.New("http:// is not safe for a backup; use https://, or download the file " +
			"and give its path; for an S3 store without TLS, write s3://BUCKET?endpoint=http://HOST:PORT")
	default:
		return Location{}, fmt.Errorf("unknown scheme %q; use %s", scheme, forms)
	}
	rest, found := strings.CutPrefix(text[len(scheme):], "://")
	if !found {
		return Location{}, fmt.Errorf("%q must be followed by \"://\"; if it is a path, start it with ./", scheme)
	}
	return parseRest(rest)
}

func parseVolume(rest string) (Location, error) {
	if strings.Contains(rest, "?") {
		return Location{}, errors.New("pvc:// takes no query; write pvc://CLAIM/DIR")
	}
	claim, dir, _ := strings.Cut(rest, "/")
	if len(claim) > 253 || !claimPattern.MatchString(claim) {
		return Location{}, errors.New("pvc:// must be followed by the name of a PersistentVolumeClaim, " +
			"in lower-case letters, digits, - and .; write pvc://CLAIM/DIR")
	}
	var kept []string
	for element := range strings.SplitSeq(dir, "/") {
		switch element {
		case "..":
			return Location{}, fmt.Errorf("the directory %q holds \"..\"; give its path from the top of the volume", dir)
		case "", ".":
		default:
			kept = append(kept, element)
		}
	}
	return Location{Kind: Volume, Name: claim, Path: strings.Join(kept, "/")}, nil
}

func parseWeb(rest string) (Location, error) {
	address := "https://" + rest
	// The parser's own error would repeat the URL.
	if u, err := url.Parse(address); err != nil || u.Hostname() == "" || strings.Contains(rest, " ") {
		return Location{}, errors.New("the https URL is malformed; write https://HOST[:PORT]/PATH, with %20 for a space and %25 for %")
	}
	return Location{Kind: Web, URL: address}, nil
}

func parseFile(rest string) (Location, error) {
	host, escaped, found := strings.Cut(rest, "/")
	name, err := url.PathUnescape("/" + escaped)
	if err != nil || !found || host != "" && host != "localhost" || strings.ContainsAny(escaped, "?#") {
		return Location{}, errors.New("the file URL is malformed; write file:///ABSOLUTE/PATH with three slashes, or just the path")
	}
	return Location{Kind: Directory, Path: filepath.Clean(name)}, checkText(name)
}
