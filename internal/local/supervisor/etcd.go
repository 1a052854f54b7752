package supervisor

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.etcd.io/etcd/api/v3/version"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/shardplane/shardplane/internal/etcd/defrag"
	"github.com/shardplane/shardplane/internal/local/layout"
)

// drainTime lets requests finish before a member stops. etcd alone would wait for watches too,
// which never finish.
const drainTime = 500 * time.Millisecond

var errRemoved = errors.New("etcd stopped itself, as it does when its shard no longer counts it as a member")

// EtcdVersion is the version of the etcd in this program.
func EtcdVersion() string { return "v" + version.Version }

// RunMember runs etcd with a configuration file until ctx ends.
func RunMember(ctx context.Context, configFile string) error {
	config, err := embed.ConfigFromFile(configFile)
	if err != nil {
		return err
	}
	service := &service{addressFile: layout.SharedPortFile(configFile)}
	config.UserHandlers = map[string]http.Handler{defrag.DrainPath: defrag.ServeDrain(service.drain)}
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	drained := make(chan error, 1)
	go func() { drained <- service.run(ctx, etcd) }()
	select {
	case err := <-etcd.Err():
		select {
		case <-etcd.Server.StoppingNotify():
			return errRemoved // before it served, so its listeners say only that it is stopping
		default:
			return err
		}
	case <-etcd.Server.StopNotify():
		return errRemoved
	case err := <-drained:
		if err != nil {
			return err
		}
	}
	closed := make(chan struct{})
	go func() {
		etcd.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(drainTime):
		etcd.Server.HardStop()
	}
	return nil
}
