package podnet

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/backup/recorder"
	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/etcd/etcdcluster"
	"github.com/shardplane/shardplane/internal/etcd/member"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/router"
)

const (
	// DiskPath is where a member's init container, and after it its sidecar, describe its volume.
	DiskPath = "/disk"
	// CalmPath is where its sidecar says whether the member needs no observation.
	CalmPath = "/calm"

	askTimeout, maxAnswer = 5 * time.Second, 64 << 10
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
	return getJSON[T](ctx, dial, &pod)
}

// Router asks the one in an apiserver's pod how it stands.
func (d Dial) Router(ctx context.Context, pod client.ObjectKey) (router.Status, error) {
	target := url.URL{Host: net.JoinHostPort(pod.Name, strconv.Itoa(plane.RouterLivePort)), Path: router.StatusPath}
	return getJSON[router.Status](ctx, d.Members(pod.Namespace), &target)
}

// Recorder asks a pod of continuous backup how far it has come.
func (d Dial) Recorder(ctx context.Context, pod client.ObjectKey) (recorder.Status, error) {
	target := url.URL{Host: net.JoinHostPort(pod.Name, strconv.Itoa(plane.SidecarPort)), Path: recorder.StatusPath}
	return getJSON[recorder.Status](ctx, d.Members(pod.Namespace), &target)
}

func getJSON[T any](ctx context.Context, dial etcdcluster.Dialer, target *url.URL) (answer T, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	resp, err := get(ctx, dial, target)
	if err != nil {
		return answer, cmp.Or(ctx.Err(), err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("its sidecar answers %s", resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&answer)
	return answer, err
}

// get has a connection of its own, until ctx ends. A fleet's operator asks a hundred times a second,
// and an http.Transport would add three goroutines to each.
func get(ctx context.Context, dial etcdcluster.Dialer, target *url.URL) (*http.Response, error) {
	conn, err := dial.Open(ctx, target.Host)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.0\r\nHost: %s\r\n\r\n", target.RequestURI(), target.Host); err != nil {
		return nil, err
	}
	return http.ReadResponse(bufio.NewReaderSize(io.LimitReader(conn, maxAnswer), 512), nil)
}

// DefragTarget returns a shard of pods as package defrag needs it.
func DefragTarget(cluster etcdcluster.Cluster, thresholds defrag.Thresholds) defrag.Shard {
	room := func(ctx context.Context, m etcdcluster.Member) (int64, error) {
		disk, err := Disk(ctx, cluster.Dial, m, "")
		return disk.FreeBytes, err
	}
	return defrag.Shard{Cluster: cluster, Thresholds: thresholds, Room: room, DrainPort: plane.DrainPort}
}
