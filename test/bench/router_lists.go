package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
	"github.com/shardplane/shardplane/internal/local/layout"
	"github.com/shardplane/shardplane/test/internal/seed"
)

const (
	listed = 100_000
	// largestPage is the one with which kube-apiserver fills its caches.
	largestPage = 10_000
)

// routerLists compares lists that no cache answers, and follows the router's memory.
func (b bench) routerLists(ctx context.Context) error {
	return b.besideDirect(ctx, map[string]string{"watch-cache-sizes": "configmaps#0"}, func(direct, routed *layout.Plane) error {
		pid, _ := routed.Dir.Slot(layout.RouterSlot(1)).Holder()
		rows := []string{"\tresident\tof that, not the program's file"}
		during := func(name string, do func() error) error {
			peak, err := peakDuring(pid, do)
			rows = append(rows, fmt.Sprintf("%s\t%d\t%d", name, (peak.anonymous+peak.mapped)>>10, peak.anonymous>>10))
			return err
		}
		var paged, whole [2]samples
		both := func(into *[2]samples, page int64) func() error {
			side := func(i int, p *layout.Plane) func() error {
				return func() error {
					seconds, err := timeList(ctx, p, page, listed)
					into[i] = append(into[i], seconds)
					return err
				}
			}
			return func() error { return b.inTurn("router-lists", side(0, direct), side(1, routed)) }
		}
		for _, step := range []struct {
			name string
			do   func() error
		}{
			{"100,000 objects are written to etcd", func() error { return errors.Join(plant(ctx, direct, listed), plant(ctx, routed, listed)) }},
			{"100,000 objects, in pages", both(&paged, largestPage)},
			{"100,000 objects, in one answer", both(&whole, 0)},
			{"1,000,000 writes for a watcher who reads none", func() error { return ignoreWatch(ctx, routed, func() error { return plant(ctx, routed, 10*listed) }) }},
			{"1,000,000 objects, in pages", func() error {
				_, err := timeList(ctx, routed, largestPage, 10*listed)
				return err
			}},
		} {
			if err := during(step.name, step.do); err != nil {
				return fmt.Errorf("%s: %w", step.name, err)
			}
		}
		row := func(name string, s [2]samples) string {
			return fmt.Sprintf("%s\t%s\t%s\t%.2f", name, s[0].format(2), s[1].format(2), s[1].median()/s[0].median())
		}
		return errors.Join(
			printTable("Seconds to list 100,000 ConfigMaps of 1 KiB from etcd", "\tdirect\tthrough the router\tratio",
				row("in pages of 10,000", paged), row("in one answer", whole)),
			printTable("The router's peak MiB", rows...))
	})
}

func peakDuring(pid int, do func() error) (peak memory, _ error) {
	done := make(chan error)
	go func() { done <- do() }()
	for {
		peak.raise(memoryOf(pid))
		select {
		case err := <-done:
			return peak, err
		case <-time.After(usagePoll):
		}
	}
}

func plant(ctx context.Context, p *layout.Plane, count int) error {
	cluster, err := p.Cluster(p.Shards[0])
	if err != nil {
		return err
	}
	objects := seed.ConfigMaps{Namespace: metav1.NamespacePublic, Count: count, Size: 1024}
	return cluster.Call(cluster.Members[0], func(conn *grpc.ClientConn) error { return objects.Write(ctx, conn, p.Record.KeyPrefix) })
}

func timeList(ctx context.Context, p *layout.Plane, page int64, atLeast int) (seconds float64, _ error) {
	admin, err := unlimited(p)
	if err != nil {
		return 0, err
	}
	admin.DisableCompression = true
	api, began := corev1client.NewForConfigOrDie(admin).ConfigMaps(metav1.NamespacePublic), time.Now()
	for options, seen := (metav1.ListOptions{Limit: page}), 0; ; {
		list, err := api.List(ctx, options)
		if err != nil {
			return 0, err
		}
		seen, options.Continue = seen+len(list.Items), list.Continue
		switch {
		case options.Continue != "":
		case seen < atLeast:
			return 0, fmt.Errorf("the list has only %d objects", seen)
		default:
			return time.Since(began).Seconds(), nil
		}
	}
}

// ignoreWatch holds a watch at the router itself, as kube-apiserver would read one whatever its own clients do.
func ignoreWatch(ctx context.Context, p *layout.Plane, do func() error) error {
	socket := filepath.Join(p.Dir.SocketDir(), layout.RouterSlot(1)+".sock")
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	stream, err := pb.NewWatchClient(conn).Watch(ctx)
	if err != nil {
		return err
	}
	keys := keyspace.Folder(keyspace.Root(p.Record.KeyPrefix) + "configmaps")
	create := &pb.WatchCreateRequest{Key: []byte(keys.Start), RangeEnd: []byte(keys.End)}
	if err := stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}}); err != nil {
		return err
	}
	if _, err := stream.Recv(); err != nil {
		return err
	}
	return do()
}
