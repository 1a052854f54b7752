package install

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/shardplane/shardplane/hack/cluster/internal/shell"
)

// build makes a program from a package of another project. It works in a module of its own,
// as `go install` refuses such a project's replace directives.
func build(ctx context.Context, program, pkg string, module []byte) error {
	dir := filepath.Dir(program)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), module, 0o644); err != nil {
		return err
	}
	partial := program + ".partial"
	cmd := exec.CommandContext(ctx, "go", "build", "-C", dir, "-mod=mod", "-buildvcs=false", "-ldflags=-s", "-o", partial, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if err := shell.Run(cmd); err != nil {
		return err
	}
	return os.Rename(partial, program)
}
