// Package seal compresses a stream with zstd and encrypts it with age, so that those tools open it too.
package seal

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"io"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
)

// maxWindow is the most memory that a stream may ask of its reader. The zstd program's levels stay below it.
const maxWindow = 64 << 20

// window is how far back a stream of ours looks for a repeat. Objects that are alike lie close together.
const window = 1 << 20

var (
	// ErrNoIdentity means that a stream is encrypted, and no identity was given.
	ErrNoIdentity = errors.New("it is encrypted; give the age identity that opens it, with --identity or identitySecretName")
	// ErrWrongIdentity means that none of those given opens it.
	ErrWrongIdentity = errors.New("the age identity is not one that it was encrypted to; give the right one")
)

// Write seals all that fill writes. With no recipients it is only compressed.
func Write(to io.Writer, recipients []age.Recipient, fill func(io.Writer) error) (err error) {
	finish := func() error { return nil }
	if len(recipients) > 0 {
		encrypted, err := age.Encrypt(to, recipients...)
		if err != nil {
			return err
		}
		to, finish = encrypted, encrypted.Close
	}
	compressed, err := zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(window))
	if err != nil {
		return err
	}
	if err := cmp.Or(fill(compressed), compressed.Close()); err != nil {
		return err
	}
	return finish()
}

// Open copies the contents of a stream that may be encrypted, and may be compressed with zstd or gzip.
func Open(to io.Writer, from io.Reader, identities []age.Identity) error {
	return Read(from, identities, func(contents io.Reader) error {
		_, err := io.Copy(to, contents)
		return err
	})
}

// Read is Open for a caller that looks at the contents as they come. Damage may show only at their end.
func Read(from io.Reader, identities []age.Identity, use func(contents io.Reader) error) error {
	in := bufio.NewReaderSize(from, 1<<16)
	if begins(in, "age-encryption.org/") {
		if len(identities) == 0 {
			return ErrNoIdentity
		}
		decrypted, err := age.Decrypt(in, identities...)
		if errors.As(err, new(*age.NoIdentityMatchError)) {
			return ErrWrongIdentity
		} else if err != nil {
			return err
		}
		in = bufio.NewReaderSize(decrypted, 1<<16)
	}
	switch {
	case begins(in, "\x28\xb5\x2f\xfd"):
		decoder, err := zstd.NewReader(in, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(2), zstd.WithDecoderLowmem(false))
		if err != nil {
			return err
		}
		defer decoder.Close()
		return use(decoder)
	case begins(in, "\x1f\x8b"):
		decoder, err := gzip.NewReader(in)
		if err != nil {
			return err
		}
		return use(decoder)
	}
	return use(in)
}

func begins(in *bufio.Reader, magic string) bool {
	start, _ := in.Peek(len(magic)) // the next read meets the same failure
	return string(start) == magic
}
