package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/cli/request"
	"github.com/shardplane/shardplane/internal/credentials"
)

const defaultLogin, longestLogin = 8 * time.Hour, 365 * 24 * time.Hour

type kubeconfigOptions struct {
	server, user *text
	groups       []string
	ttl          timeout
	superAdmin   bool
}

func newKubeconfig() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeconfig " + targetUsage + " [--user NAME [--group NAME]... [--ttl 8h]]",
		Short: "Print a kubeconfig for a plane: the administrator's, or one that expires",
		Example: `  shardplane kubeconfig demo -n demo --user alice --group developers --ttl 8h > alice.kubeconfig

  kubectl -n demo port-forward service/kube-apiserver 6443 &
  shardplane kubeconfig demo -n demo --server https://localhost:6443 > demo.kubeconfig`,
	}
	target, limit := targetFlags(cmd), timeoutFlag(cmd, time.Minute)
	o := kubeconfigOptions{
		server: textFlag(cmd, "server", "", "the `URL` to write in place of the plane's own, such as a port-forward's"),
		user:   textFlag(cmd, "user", "", "the `NAME` of a user, who has only the rights that the hosted cluster's RBAC gives"),
		ttl:    timeout(defaultLogin),
	}
	// A group's name may have commas, as those from LDAP do.
	cmd.Flags().StringArrayVar(&o.groups, "group", nil, "the `NAME` of a group of that user; repeat it for more")
	cmd.Flags().Var(&o.ttl, "ttl", "how long that user's kubeconfig lasts, from 1s to 8760h")
	cmd.Flags().BoolVar(&o.superAdmin, "super-admin", false, "as a last resort, print the one in system:masters, whose rights no RBAC can take back")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return o.check(cmd.Flags().Changed("ttl")) }
	cmd.RunE = target.action(limit, func(ctx context.Context, plane request.Plane) error {
		kubeconfig, err := o.fetch(ctx, cmd, plane)
		if err == nil && *o.server != "" {
			kubeconfig, err = withServer(kubeconfig, o.server.String())
		}
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(kubeconfig)
		return err
	})
	return cmd
}

func (o *kubeconfigOptions) identity() v1alpha1.Identity {
	return v1alpha1.Identity{User: o.user.String(), Groups: o.groups}
}

func (o *kubeconfigOptions) check(hasTTL bool) error {
	switch u, err := url.Parse(o.server.String()); {
	case *o.server != "" && (err != nil || u.Scheme != "https" || u.Host == ""):
		return fmt.Errorf("--server takes a URL such as https://localhost:6443, not %q", o.server)
	case *o.user == "" && (hasTTL || len(o.groups) > 0):
		return errors.New("--group and --ttl describe a user; name one with --user")
	case *o.user != "" && o.superAdmin:
		return errors.New("--super-admin prints the plane's own kubeconfig, so it takes no --user")
	case time.Duration(o.ttl) < time.Second || time.Duration(o.ttl) > longestLogin:
		return fmt.Errorf("--ttl takes from 1s to 8760h, not %s", &o.ttl)
	case slices.Contains(o.groups, ""):
		return errors.New("a --group is empty")
	}
	if errs := credentials.CheckIdentity(o.identity(), field.NewPath("--user"), field.NewPath("--group")); len(errs) > 0 {
		return fmt.Errorf("%s %q: %s", errs[0].Field, errs[0].BadValue, errs[0].Detail)
	}
	return nil
}

func (o *kubeconfigOptions) fetch(ctx context.Context, cmd *cobra.Command, plane request.Plane) ([]byte, error) {
	switch {
	case *o.user != "":
		kubeconfig, expires, err := plane.KubeconfigFor(ctx, o.identity(), time.Duration(o.ttl))
		if err == nil {
			cmd.PrintErrln("The kubeconfig expires at", expires.UTC().Format(time.RFC3339))
		}
		return kubeconfig, err
	case o.superAdmin:
		if _, err := plane.Kubeconfig(ctx); err != nil {
			return nil, err // it says what the plane lacks
		}
		return credentials.SuperAdminKubeconfig(ctx, plane.Keys())
	}
	return plane.Kubeconfig(ctx)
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
