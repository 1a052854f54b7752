package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"
)

// measureList runs the CLI with the operator's kubeconfig. It leaves out -o wide, whose port-forwards need kubelets.
func (f *fleet) measureList(ctx context.Context, s *stage) error {
	cmd := exec.CommandContext(ctx, f.cli, "list", "--kubeconfig", filepath.Join(f.work, ".kube", "config"))
	began := time.Now()
	out, err := cmd.CombinedOutput()
	if s.list = time.Since(began); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	if !bytes.Contains(out, []byte(namespaceOf(s.planes-1))) {
		return fmt.Errorf("%s lacks the last plane:\n%s", cmd, out)
	}
	return nil
}
