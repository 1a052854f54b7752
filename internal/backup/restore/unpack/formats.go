package unpack

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
)

// isZip also knows an archive with no files, which is only the end of an index.
func isZip(head []byte) bool {
	return bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("PK\x05\x06"))
}

func isTar(head []byte) bool {
	const magicAt = 257
	return len(head) > magicAt && bytes.HasPrefix(head[magicAt:], []byte("ustar"))
}

const (
	unpackFirst = "unpack it first"
	checkURL    = "if it was downloaded, check the URL and its credentials"
	saveOne     = "take a snapshot with that command"
)

// mistakes are files that get taken for a snapshot, by how they begin.
var mistakes = []struct{ magic, what, fix string }{
	{"SQLite format 3\x00", "a SQLite database, such as k3s' state.db", "restart k3s with --cluster-init, which moves it to etcd, and run `k3s etcd-snapshot save`"},
	{"\xfd7zXZ\x00", "compressed with xz", unpackFirst},
	{"BZh", "compressed with bzip2", unpackFirst},
	{"\x04\x22\x4d\x18", "compressed with lz4", unpackFirst},
	{"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", unpackFirst},
	{"\x1f\x8b", "a gzip file that was packed again", unpackFirst},
	{"\x28\xb5\x2f\xfd", "a zstd file that was packed again", unpackFirst},
	{"age-encryption.org/", "an age file that was then packed", unpackFirst},
	{"-----BEGIN AGE ", "an age file in ASCII armor", "decrypt it first"},
	{"version https://git-lfs", "a pointer of Git LFS", "fetch the file with `git lfs pull`"},
	{"{", "JSON", "for a backup, give its folder and not its manifest.json"},
}

// notASnapshot says what a file is instead. It quotes none of it, as that may be a secret.
func notASnapshot(head []byte) error {
	what, fix := describe(head)
	return fmt.Errorf("it is %s, which is not what `etcdctl snapshot save` writes; %s", what, fix)
}

func describe(head []byte) (what, fix string) {
	for _, m := range mistakes {
		if bytes.HasPrefix(head, []byte(m.magic)) {
			return m.what, m.fix
		}
	}
	if isZip(head) || isTar(head) {
		return "another archive", unpackFirst
	}
	switch mediaType, _, _ := strings.Cut(http.DetectContentType(head), ";"); {
	case len(head) == 0:
		return "empty", saveOne
	case mediaType == "text/html":
		return "an HTML page, such as that of an error or a login", checkURL
	case mediaType == "text/xml":
		return "XML, such as an object store's error", checkURL
	case mediaType == "text/plain":
		return "text", checkURL
	}
	return "damaged at its start, or of an unknown format", saveOne
}
