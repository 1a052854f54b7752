package testenv

import (
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	. "github.com/onsi/gomega"
)

func TestS3KeepsObjectsOverARestart(t *testing.T) {
	g := NewWithT(t)
	s := S3(t, S3Options{TLS: true})
	_, err := s.Client.Client.PutObject(t.Context(), s.Bucket, "a", strings.NewReader("kept"), 4, minio.PutObjectOptions{})
	g.Expect(err).NotTo(HaveOccurred())

	s.Freeze()
	g.Expect(s.Restart()).To(Succeed())

	content, _, _, err := s.Client.GetObject(t.Context(), s.Bucket, "a", minio.GetObjectOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(io.ReadAll(content)).To(BeEquivalentTo("kept"))
	g.Expect(content.Close()).To(Succeed())
}

func TestS3ServesAtAnAddress(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has more than one loopback address")
	}
	s := S3(t, S3Options{Address: "127.0.0.2", TLS: true})
	NewWithT(t).Expect(s.URL("a")).To(HavePrefix("s3://backups/a?endpoint=https://127.0.0.2:"))
}

func TestS3BinarySaysWhatToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("SHARDPLANE_CACHE", t.TempDir())
	_, err := S3Binary(t.Context())
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("put weed on PATH, or install micromamba")))
}
