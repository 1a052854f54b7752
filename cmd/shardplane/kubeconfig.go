package main

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardplane/shardplane/internal/cli/request"
)

func newKubeconfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeconfig " + targetUsage,
		Short: "Print an administrator's kubeconfig for a plane",
		Example: `  kubectl -n demo port-forward service/kube-apiserver 6443 &
  shardplane kubeconfig demo -n demo --server https://localhost:6443 > demo.kubeconfig`,
	}
	target, limit := targetFlags(cmd), timeoutFlag(cmd, time.Minute)
	server := textFlag(cmd, "server", "", "the `URL` to write in place of the plane's own, such as a port-forward's")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if u, err := url.Parse(server.String()); *server != "" && (err != nil || u.Scheme != "https" || u.Host == "") {
			return fmt.Errorf("--server takes a URL such as https://localhost:6443, not %q", server)
		}
		return nil
	}
	cmd.RunE = target.action(limit, func(ctx context.Context, plane request.Plane) error {
		kubeconfig, err := plane.Kubeconfig(ctx)
		if err == nil && *server != "" {
			kubeconfig, err = withServer(kubeconfig, server.String())
		}
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(kubeconfig)
		return err
	})
	return cmd
}

// withServer keeps the former host as the name to verify, because the certificate may lack the new one.
func withServer(kubeconfig []byte, server string) ([]byte, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	for _, cluster := range config.Clusters {
		if former, err := url.Parse(cluster.Server); err == nil && cluster.TLSServerName == "" {
			cluster.TLSServerName = former.Hostname()
		}
		cluster.Server = server
	}
	return clientcmd.Write(*config)
}
