package dbfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

func TestSnapshotWriterUnderAnyChunking(t *testing.T) {
	g := NewWithT(t)
	database, err := os.ReadFile(freshAt(t, 9))
	g.Expect(err).NotTo(HaveOccurred())
	sum := sha256.Sum256(database)
	snapshot, random := slices.Concat(database, sum[:]), rand.New(rand.NewPCG(1, 0))
	for _, largest := range []int{1, 31, 32, 33, 65, 5000, 4 * len(snapshot)} {
		var out bytes.Buffer
		write := func(rest []byte) *SnapshotWriter {
			out.Reset()
			w := NewSnapshotWriter(&out)
			for len(rest) > 0 {
				chunk := bytes.Clone(rest[:min(len(rest), random.IntN(largest+1))])
				if n, err := w.Write(chunk); n != len(chunk) || err != nil {
					t.Fatalf("wrote %d of %d bytes: %v", n, len(chunk), err)
				}
				rest = rest[len(chunk):]
				clear(chunk) // a caller may use it again
			}
			return w
		}
		w := write(snapshot)
		g.Expect(w.Check()).To(Succeed())
		g.Expect(w.Digest()).To(Equal(hex.EncodeToString(sum[:])))
		g.Expect(bytes.Equal(out.Bytes(), database)).To(BeTrue())

		for _, size := range []int{0, sha256.Size, len(database), len(snapshot) - 1} {
			g.Expect(write(snapshot[:size]).Check()).To(MatchError(ContainSubstring("truncated")))
		}
		for _, at := range []int{0, len(database) - 1, len(snapshot) - 1} {
			altered := bytes.Clone(snapshot)
			altered[at]++
			g.Expect(write(altered).Check()).To(MatchError(ContainSubstring("altered")))
		}
	}
}
