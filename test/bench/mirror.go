package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/shardplane/shardplane/internal/etcd/keyspace"
)

// mirrorSample bounds make-mirror, which would take minutes. It puts one key at a time, so its rate is even.
const mirrorSample = 10 * time.Second

// mirror returns how many of a folder's keys a second `etcdctl make-mirror` copies, from the first that arrives.
func (b bench) mirror(ctx context.Context, p *bare, folder string, to *grpc.ClientConn, total int) (keysPerSecond float64, _ error) {
	source, keys := p.Shards[0], keyspace.Folder(folder)
	target, err := p.Shard(destination)
	if err != nil {
		return 0, err
	}
	own, dest := p.ClientFiles(source), p.ClientFiles(target)
	cmd := exec.Command(b.etcdctl, "make-mirror", "--prefix", keys.Start,
		"--endpoints", p.Endpoints(source)[0], "--cacert", own.CA, "--cert", own.Cert, "--key", own.Key,
		"--dest-cacert", dest.CA, "--dest-cert", dest.Cert, "--dest-key", dest.Key, p.Endpoints(target)[0])
	if err := p.start("etcdctl", cmd); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*mirrorSample)
	defer cancel()
	var arrived int64
	count := func() error {
		got, err := pb.NewKVClient(to).Range(ctx, &pb.RangeRequest{Key: []byte(keys.Start), RangeEnd: []byte(keys.End), CountOnly: true})
		if arrived = got.GetCount(); err == nil && arrived == 0 {
			return errors.New("no key has arrived")
		}
		return err
	}
	err = await(ctx, count)
	began, first := time.Now(), arrived
	if err == nil {
		time.Sleep(mirrorSample)
		err = count()
	}
	took := time.Since(began)
	_, _ = cmd.Process.Kill(), cmd.Wait()
	switch {
	case err != nil:
	case cmd.ProcessState.Exited():
		err = errors.New("it ended during the sample")
	case arrived == first || arrived >= int64(total):
		err = fmt.Errorf("it went from %d to %d of %d keys, so it was not copying throughout the sample", first, arrived, total)
	default:
		return float64(arrived-first) / took.Seconds(), nil
	}
	log, readErr := os.ReadFile(p.Dir.Log("etcdctl"))
	return 0, errors.Join(fmt.Errorf("%w\n%s", err, log), readErr)
}
