package location

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

var accepted = map[string]Location{
	"s3://bucket/":             {Kind: S3, Name: "bucket"},
	"S3://bucket/a b/%20#é+@/": {Kind: S3, Name: "bucket", Path: "a b/%20#é+@"},
	"s3://bucket/a?region=eu-1&endpoint=http%3A%2F%2F[::1]:9000/": {
		Kind: S3, Name: "bucket", Path: "a", Endpoint: "http://[::1]:9000", Region: "eu-1",
	},
	"pvc://claim":                  {Kind: Volume, Name: "claim"},
	"pvc://claim//a/./b/":          {Kind: Volume, Name: "claim", Path: "a/b"},
	"https://u:p@host/a%2Fb?s=%2b": {Kind: Web, URL: "https://u:p@host/a%2Fb?s=%2b"},
	"../backups/":                  {Path: "../backups"},
	"backup-10:30.db":              {Path: "backup-10:30.db"},
	"s3/backups":                   {Path: "s3/backups"},
	"./s3:/odd":                    {Path: "s3:/odd"},
	"./ odd":                       {Path: " odd"},
	"file:///var/a%20b":            {Path: "/var/a b"},
}

var refused = map[string]string{
	"":                        "is empty",
	strings.Repeat("a", 1025): "longer than 1024",
	"s3://bucket\n":           "line break",
	"  s3://bucket":           "starts with a space",
	"s3:/bucket":              `followed by "://"`,
	"s3:bucket":               `followed by "://"`,
	"s3//bucket":              `followed by "://"`,
	"gs://bucket":             `unknown scheme "gs"`,
	"http://host/a?hush":      "use https://",
	"s3:///a":                 "names no bucket",
	"s3://b":                  "not a bucket name",
	"s3://key:hush@bucket":    "not credentials",
	"s3://key:hush/x@bucket":  "not credentials",
	"s3://bucket/a/../b":      "stores disagree",
	"s3://bucket?secret=hush": `unknown option "secret"`,
	"s3://bucket?region=":     "region is malformed",
	"pvc://Claim":             "PersistentVolumeClaim",
	"pvc://claim/a/../..":     `holds ".."`,
	"pvc://claim?a=b":         "takes no query",
	"https:///a?hush":         "malformed",
	"https://host/%zz?hush":   "malformed",
	"file://relative/path":    "three slashes",
	"file:///a%00":            "control character",

	"s3://bucket?region=a&region=b":            "given twice",
	"s3://bucket?endpoint=host:9000":           "must be https://HOST",
	"s3://bucket?endpoint=https://host/path":   "no path",
	"s3://bucket?endpoint=https://u:hush@host": "no path or credentials",
	"s3://bucket?endpoint=https://host:99999":  "1 to 65535",
}

func TestParse(t *testing.T) {
	g := NewWithT(t)
	for text, want := range accepted {
		g.Expect(Parse(text)).To(Equal(want), text)
	}
	for text, want := range refused {
		_, err := Parse(text)
		g.Expect(err).To(MatchError(ContainSubstring(want)), text)
		g.Expect(err.Error()).NotTo(ContainSubstring("hush"))
	}
}

func TestJoinAndPrint(t *testing.T) {
	g := NewWithT(t)
	for _, c := range []struct{ text, joined, redacted, claim string }{
		{"s3://bucket?region=r", "s3://bucket/a/b c?region=r", "s3://bucket/a/b c?region=r", ""},
		{"pvc://claim/dir", "pvc://claim/dir/a/b c", "pvc://claim/dir/a/b c", "claim"},
		{"https://u:p@host/?s=%2b", "https://u:p@host/a/b%20c?s=%2b", "https://host/a/b%20c", ""},
		{".", "a/b c", "a/b c", ""},
	} {
		l, err := Parse(c.text)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(l.Join("")).To(Equal(l))
		l = l.Join("a", "b c")
		g.Expect([]string{l.String(), l.Redacted(), l.Claim()}).To(Equal([]string{c.joined, c.redacted, c.claim}))
	}
}

func TestAbsolute(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	t.Chdir(dir)
	g.Expect(Location{Path: "a"}.Absolute()).To(Equal(Location{Path: filepath.Join(dir, "a")}))
	volume := Location{Kind: Volume, Name: "claim", Path: "a"}
	g.Expect(volume.Absolute()).To(Equal(volume))
}

func FuzzParse(f *testing.F) {
	for text := range accepted {
		f.Add(text)
	}
	for text := range refused {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		l, err := Parse(text)
		if err != nil {
			return
		}
		g := NewWithT(t)
		g.Expect(Parse(l.String())).To(Equal(l))
		if joined := l.Join("a", "b"); len(joined.String()) <= maxLength {
			g.Expect(Parse(joined.String())).To(Equal(joined))
		}
	})
}
