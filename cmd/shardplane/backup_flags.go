package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/backup/seal"
	"github.com/shardplane/shardplane/internal/plane/record"
)

// place is a flag with the URL of backups. A directory is made absolute.
type place struct{ text }

func locationFlag(cmd *cobra.Command, name, usage string) *place {
	p := new(place)
	cmd.Flags().Var(p, name, usage)
	return p
}

func (p *place) Set(value string) error {
	l, err := parseLocation(value)
	if err != nil {
		return err
	}
	return p.text.Set(l.String())
}

func parseLocation(text string) (location.Location, error) {
	l, err := location.Parse(text)
	if err != nil {
		return l, err
	}
	return l.Absolute()
}

// locationArg has cmd take one URL, which is set before it runs.
func locationArg(cmd *cobra.Command) *location.Location {
	l := new(location.Location)
	cmd.Args = func(_ *cobra.Command, args []string) (err error) {
		if len(args) != 1 {
			return errors.New("give one URL: s3://BUCKET/PREFIX, or a directory")
		}
		*l, err = parseLocation(args[0])
		return err
	}
	return l
}

func storeSecretFlag(cmd *cobra.Command) *text {
	return textFlag(cmd, "store-secret", "", "the `NAME` of the plane's Secret with the store's credentials (default spec.backups.secretName)")
}

func noChecksumFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("no-checksum", false, "accept a copy of an etcd member's db file, which has no checksum, if its structure is sound")
}

// identityFile is the --identity flag.
type identityFile struct{ *text }

func identityFlag(cmd *cobra.Command) identityFile {
	return identityFile{textFlag(cmd, "identity", "", "the `FILE` with the age identity that opens the backup")}
}

// read returns none if the flag is left out.
func (f identityFile) read() ([]age.Identity, error) {
	if f.String() == "" {
		return nil, nil
	}
	if strings.Contains(f.String(), "AGE-SECRET-KEY-") {
		return nil, errors.New("--identity takes the path of a file, not the key itself")
	}
	file, err := os.Open(f.String())
	if err != nil {
		return nil, fmt.Errorf("--identity: %w", err)
	}
	defer func() { _ = file.Close() }() // it was only read
	data, err := io.ReadAll(io.LimitReader(file, seal.MaxIdentityBytes+1))
	if err != nil {
		return nil, fmt.Errorf("--identity: %w", err)
	}
	identities, err := seal.ParseIdentities(data)
	if err != nil {
		return nil, fmt.Errorf("--identity %s: %w", f, err)
	}
	return identities, nil
}

// moment is the --at flag.
type moment struct {
	text
	time record.RestoreTime
}

func atFlag(cmd *cobra.Command) *moment {
	m := new(moment)
	cmd.Flags().Var(m, "at", "the `TIME` to go back to with continuous backup, such as 2030-01-31T08:00:00Z, or latest")
	return m
}

func (m *moment) Set(value string) (err error) {
	if m.time, err = record.ParseRestoreTime(value); err != nil {
		return err
	}
	return m.text.Set(m.time.String())
}
