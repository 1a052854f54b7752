package seal_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"filippo.io/age"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/shardplane/shardplane/internal/backup/seal"
)

func identity(t *testing.T) *age.X25519Identity {
	t.Helper()
	id, err := age.GenerateX25519Identity()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return id
}

func TestAnyRecipientOpensAStreamAndNobodyElse(t *testing.T) {
	g, a, b := NewWithT(t), identity(t), identity(t)
	recipients, err := seal.ParseRecipients([]string{a.Recipient().String(), " " + b.Recipient().String() + "\r\n"})
	g.Expect(err).NotTo(HaveOccurred())
	var sealed, opened bytes.Buffer
	g.Expect(seal.Write(&sealed, recipients, func(w io.Writer) error {
		_, err := io.WriteString(w, "a secret")
		return err
	})).To(Succeed())
	g.Expect(sealed.String()).NotTo(ContainSubstring("a secret"))
	g.Expect(seal.Open(&opened, bytes.NewReader(sealed.Bytes()), []age.Identity{b})).To(Succeed())
	g.Expect(opened.String()).To(Equal("a secret"))
	g.Expect(seal.Open(io.Discard, bytes.NewReader(sealed.Bytes()), nil)).To(MatchError(seal.ErrNoIdentity))
	g.Expect(seal.Open(io.Discard, &sealed, []age.Identity{identity(t)})).To(MatchError(seal.ErrWrongIdentity))
}

func TestOpenTakesGzipAndPlainStreams(t *testing.T) {
	g := NewWithT(t)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	g.Expect(io.WriteString(w, "contents")).To(Equal(8))
	g.Expect(w.Close()).To(Succeed())
	for _, stream := range []io.Reader{&zipped, strings.NewReader("contents")} {
		var opened bytes.Buffer
		g.Expect(seal.Open(&opened, stream, nil)).To(Succeed())
		g.Expect(opened.String()).To(Equal("contents"))
	}
}

func TestAnIdentityReadsAlikeHoweverItWasSaved(t *testing.T) {
	g, id := NewWithT(t), identity(t)
	clean := "# created: today\n" + id.String() + "\n"
	saved := []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "\n  " + id.String() + " "}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		wide, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		g.Expect(err).NotTo(HaveOccurred())
		saved = append(saved, wide)
	}
	for _, text := range saved {
		g.Expect(seal.ParseIdentities([]byte(text))).To(Equal([]age.Identity{id}), "%q", text)
	}
	_, err := seal.ParseIdentities([]byte(id.String()[:60]))
	g.Expect(err).To(MatchError(And(ContainSubstring("not an age identity"), Not(ContainSubstring(id.String()[16:40])))))
}
