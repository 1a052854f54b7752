package podnet

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/plane"
)

const (
	// DiskPath is where a member's init container, and after it its sidecar, describe its volume.
	DiskPath = "/disk"
	// CalmPath is where its sidecar says whether the member needs no observation.
	CalmPath = "/calm"
)

// ServeDisk answers at DiskPath, for the pod of that UID.
func ServeDisk(uid string, describe func(context.Context) (member.Disk, error)) http.HandlerFunc {
	return serve(uid, describe)
}

// ServeCalm answers at CalmPath, for the pod of that UID.
func ServeCalm(uid string, calm func(context.Context) (bool, error)) http.HandlerFunc {
	return serve(uid, calm)
}

func serve[T member.Disk | bool](uid string, find func(context.Context) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		// The address of a pod that has gone may be another's by now.
		if meant := req.URL.Query().Get("pod"); meant != "" && meant != uid {
			http.NotFound(w, req)
			return
		}
		answer, err := find(req.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(answer) // the caller has gone
	}
}

// Disk asks a member's pod about its volume. uid is optional. With a nil dial, it resolves the member's host name.
func Disk(ctx context.Context, dial etcdcluster.Dialer, m etcdcluster.Member, uid string) (member.Disk, error) {
	return ask[member.Disk](ctx, dial, m, uid, DiskPath)
}

// Calm reports whether a member's sidecar answers, and finds nothing that is worth an observation.
func Calm(ctx context.Context, dial etcdcluster.Dialer, m etcdcluster.Member, uid string) bool {
	calm, err := ask[bool](ctx, dial, m, uid, CalmPath)
	return calm && err == nil
}

func ask[T member.Disk | bool](ctx context.Context, dial etcdcluster.Dialer, m etcdcluster.Member, uid, path string) (answer T, err error) {
	etcd, err := url.Parse(m.ClientURL)
	if err != nil {
		return answer, err
	}
	pod := url.URL{Scheme: "http", Host: net.JoinHostPort(etcd.Hostname(), strconv.Itoa(plane.SidecarPort)), Path: path, RawQuery: url.Values{"pod": {uid}}.Encode()}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, pod.String(), http.NoBody)
	if err != nil {
		return answer, err
	}
	resp, err := (&http.Client{Transport: dial.Transport(), Timeout: 5 * time.Second}).Do(req)
	if err != nil {
		return answer, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("its sidecar answers %s", resp.Status)
	}
	err = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&answer)
	return answer, err
}

// DefragTarget returns a shard of pods as package defrag needs it.
func DefragTarget(cluster etcdcluster.Cluster, thresholds defrag.Thresholds) defrag.Shard {
	room := func(ctx context.Context, m etcdcluster.Member) (int64, error) {
		disk, err := Disk(ctx, cluster.Dial, m, "")
		return disk.FreeBytes, err
	}
	return defrag.Shard{Cluster: cluster, Thresholds: thresholds, Room: room, DrainPort: plane.DrainPort}
}
