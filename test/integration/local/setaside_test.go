package local_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestDataThatWasSetAsideGoesByItself(t *testing.T) {
	t.Parallel()
	p := planeOf(t)
	p.up()
	data := p.member("etcd-0").DataDir
	p.down()
	setAside := func(age time.Duration) string {
		dir := fmt.Sprint(data, ".set-aside-", time.Now().Add(-age).UnixNano())
		p.Expect(os.CopyFS(dir, os.DirFS(data))).To(Succeed())
		return dir
	}
	setAside(2 * time.Hour)
	newest := setAside(time.Hour)

	p.up()
	p.Eventually(filepath.Glob).WithArguments(data + ".*").Should(ConsistOf(newest))
}
