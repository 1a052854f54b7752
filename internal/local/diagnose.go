package local

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/shardplane/shardplane/internal/cli/diagnose"
)

// Diagnose adds the plane's spec, record and logs.
func (p *Plane) Diagnose(_ context.Context, b *diagnose.Bundle) error {
	dir := p.layout.Dir
	hcp, err := dir.Spec()
	if err != nil {
		return err
	}
	diagnose.AddYAML(b, "plane", hcp, nil)
	diagnose.AddYAML(b, "record", p.layout.Record, nil)
	logs, err := os.ReadDir(dir.Logs())
	for _, entry := range logs {
		if process, isLog := strings.CutSuffix(entry.Name(), ".log"); isLog {
			log, err := tail(dir.Log(process), diagnose.MaxLogBytes+1)
			b.AddLog(process, log, err)
		}
	}
	return err
}

func tail(path string, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(file, max(0, end-size), size))
}
