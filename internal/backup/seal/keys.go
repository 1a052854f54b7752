package seal

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxIdentityBytes is the size of the largest file of identities.
const MaxIdentityBytes = 1 << 20

// ParseRecipients reads age public keys. Its errors never repeat one, which may be a secret by mistake.
func ParseRecipients(keys []string) (all []age.Recipient, _ error) {
	for i, key := range keys {
		if strings.Contains(key, "AGE-SECRET-KEY-") {
			return nil, fmt.Errorf("recipient %d is a secret key; give its public key, which `age-keygen -y` prints", i+1)
		}
		parsed, err := age.ParseRecipients(strings.NewReader(strings.TrimSpace(key)))
		if err != nil {
			return nil, fmt.Errorf("recipient %d is not an age public key; give one that starts with age1, as `age-keygen` prints it", i+1)
		}
		all = append(all, parsed...)
	}
	if len(all) > 1 {
		if _, err := age.Encrypt(io.Discard, all...); err != nil {
			return nil, fmt.Errorf("%w; use keys of one kind", err)
		}
	}
	return all, nil
}

// ParseIdentities reads a file as `age-keygen` writes it, and as an editor or a shell may have saved it.
func ParseIdentities(data []byte) ([]age.Identity, error) {
	if len(data) > MaxIdentityBytes {
		return nil, errors.New("it is over 1 MiB; give the file that `age-keygen` wrote")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for i, line := range lines {
		lines[i] = strings.Trim(line, " \t\ufeff")
	}
	identities, err := age.ParseIdentities(strings.NewReader(strings.Join(lines, "\n")))
	if err != nil {
		return nil, errors.New("it is not an age identity; give the file that `age-keygen` wrote, in which each line is a comment or starts with AGE-SECRET-KEY-")
	}
	return identities, nil
}
