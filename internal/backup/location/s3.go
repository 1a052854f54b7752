package location

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var (
	// Wider than today's rule at AWS: old buckets and other stores have capitals and underscores.
	bucketPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,61}[A-Za-z0-9]$`)
	regionPattern = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
	hostPattern   = regexp.MustCompile(`^([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?$`)
)

// parseS3 does not use url.Parse, because a key is literal text: "%20" and "#" mean themselves.
func parseS3(rest string) (Location, error) {
	rest, query, _ := strings.Cut(rest, "?")
	bucket, key, _ := strings.Cut(rest, "/")
	l := Location{Kind: S3, Name: bucket, Path: strings.TrimRight(key, "/")}
	switch {
	case strings.ContainsAny(bucket, "@:"):
		// Not quoted: it may be a secret key.
		return l, errors.New("s3:// takes a bucket, not credentials or a host; give credentials as " +
			"AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a host as s3://BUCKET?endpoint=https://HOST:PORT")
	case bucket == "":
		return l, errors.New("s3:// names no bucket; write s3://BUCKET/PREFIX")
	case !bucketPattern.MatchString(bucket) || strings.Contains(bucket, ".."):
		return l, fmt.Errorf("%q is not a bucket name; use 3 to 63 letters, digits, dots and hyphens", bucket)
	}
	for element := range strings.SplitSeq(l.Path, "/") {
		if l.Path != "" && (element == "" || element == "." || element == "..") {
			return l, fmt.Errorf("the prefix %q has an empty, \".\" or \"..\" element, on which stores disagree; remove it", key)
		}
	}
	for pair := range strings.SplitSeq(query, "&") {
		if pair == "" {
			continue
		}
		if err := l.setOption(pair); err != nil {
			return l, err
		}
	}
	return l, nil
}

func (l *Location) setOption(pair string) error {
	key, escaped, _ := strings.Cut(pair, "=")
	value, err := url.QueryUnescape(escaped)
	switch {
	case key != "endpoint" && key != "region":
		return fmt.Errorf("unknown option %q; s3:// takes endpoint and region", key)
	case err != nil:
		return fmt.Errorf("the option %s has a malformed %% escape; write its value plainly", key)
	case key == "endpoint" && l.Endpoint != "", key == "region" && l.Region != "":
		return fmt.Errorf("the option %s is given twice; give it once", key)
	case key == "endpoint":
		l.Endpoint, err = ParseEndpoint(value)
		return err
	case !regionPattern.MatchString(value):
		return errors.New("the region is malformed; write it like region=eu-west-1")
	}
	l.Region = value
	return nil
}

// ParseEndpoint checks the address of an S3 store, and returns it as SCHEME://HOST[:PORT].
func ParseEndpoint(text string) (string, error) {
	malformed := errors.New("the endpoint must be https://HOST[:PORT] or http://HOST[:PORT], with no path or credentials")
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || !hostPattern.MatchString(u.Host) {
		return "", malformed
	}
	if u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return "", malformed
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return "", errors.New("the endpoint's port must be from 1 to 65535")
	}
	return u.Scheme + "://" + u.Host, nil
}
