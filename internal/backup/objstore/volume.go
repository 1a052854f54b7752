package objstore

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shardplane/shardplane/internal/backup/location"
)

func openVolume(l location.Location) (Store, error) {
	if !isMounted(location.VolumeMount) {
		return nil, fmt.Errorf("%s is within reach only of a pod that mounts the claim %s at %s, and nothing is mounted there; "+
			"run this in such a pod, or copy the files out and give their path", l, l.Claim(), location.VolumeMount)
	}
	return volumeAt(location.VolumeMount, l), nil
}

// volumeAt opens its files to the group, because the pods that share a claim have fsGroup in
// common and maybe not their user.
func volumeAt(mount string, l location.Location) directory {
	return directory{at: l, path: filepath.Join(mount, l.Path), mount: mount, fileMode: 0o660, dirMode: 0o770}
}

// isMounted does not settle for a directory of that name: a backup there would go with the pod.
func isMounted(dir string) bool {
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range bytes.Lines(mounts) {
		if fields := bytes.Fields(line); len(fields) > 4 && string(fields[4]) == dir {
			return true
		}
	}
	return false
}
