package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"
)

// measureLists runs the CLI with the operator's kubeconfig.
func (f *fleet) measureLists(ctx context.Context, s *stage) error {
	for _, list := range []struct {
		took  *time.Duration
		flags []string
	}{{&s.list, nil}, {&s.wideList, []string{"-o", "wide"}}} {
		cmd := exec.CommandContext(ctx, f.cli, append([]string{"list", "--kubeconfig", filepath.Join(f.work, ".kube", "config")}, list.flags...)...)
		began := time.Now()
		out, err := cmd.CombinedOutput()
		*list.took = time.Since(began)
		if err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
		if !bytes.Contains(out, []byte(namespaceOf(s.planes-1))) {
			return fmt.Errorf("%s lacks the last plane:\n%s", cmd, out)
		}
	}
	return nil
}
