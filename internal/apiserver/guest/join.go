package guest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Invitation is what a machine needs to join.
type Invitation struct {
	// Address is HOST:PORT.
	Address, Token string
	// Authorities are the digests that kubeadm knows each trusted authority by.
	Authorities []string
	Expires     time.Time
}

// Command returns the one to run on the machine.
func (i Invitation) Command() string {
	address := i.Address
	if strings.HasPrefix(address, "[") {
		address = "'" + address + "'" // a shell would take the brackets for a pattern
	}
	words := []string{"kubeadm join", address, "--token", i.Token}
	for _, digest := range i.Authorities {
		words = append(words, "--discovery-token-ca-cert-hash", digest)
	}
	return strings.Join(words, " ")
}

// Invite makes a token that expires, and returns once a machine can join with it.
func Invite(ctx context.Context, admin *rest.Config, ttl time.Duration) (Invitation, error) {
	api, err := corev1client.NewForConfig(admin)
	if err != nil {
		return Invitation{}, err
	}
	token, err := bootstraputil.GenerateBootstrapToken()
	if err != nil {
		return Invitation{}, err
	}
	invitation := Invitation{Token: token, Expires: time.Now().Add(ttl).UTC().Truncate(time.Second)}
	id, secret, _ := strings.Cut(token, ".")
	if _, err := api.Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: bootstraputil.BootstrapTokenSecretName(id)},
		Type:       bootstrapapi.SecretTypeBootstrapToken,
		StringData: map[string]string{
			bootstrapapi.BootstrapTokenIDKey:               id,
			bootstrapapi.BootstrapTokenSecretKey:           secret,
			bootstrapapi.BootstrapTokenExpirationKey:       invitation.Expires.Format(time.RFC3339),
			bootstrapapi.BootstrapTokenDescriptionKey:      "made by shardplane join-command",
			bootstrapapi.BootstrapTokenUsageSigningKey:     "true",
			bootstrapapi.BootstrapTokenUsageAuthentication: "true",
			bootstrapapi.BootstrapTokenExtraGroupsKey:      joiners,
		},
	}, metav1.CreateOptions{}); err != nil {
		return Invitation{}, fmt.Errorf("create the token: %w", err)
	}
	var info *corev1.ConfigMap
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, ttl, true, func(ctx context.Context) (_ bool, err error) {
		info, err = api.ConfigMaps(metav1.NamespacePublic).Get(ctx, bootstrapapi.ConfigMapClusterInfo, metav1.GetOptions{})
		return err == nil && info.Data[bootstrapapi.JWSSignatureKeyPrefix+id] != "", client.IgnoreNotFound(err)
	}); err != nil {
		return Invitation{}, fmt.Errorf("kube-controller-manager has not signed cluster-info for the token, so it may not be running: %w", cmp.Or(context.Cause(ctx), err))
	}
	return invitation, invitation.describe(info.Data[bootstrapapi.KubeConfigKey])
}

// describe goes by cluster-info, because that is what kubeadm compares with.
func (i *Invitation) describe(kubeconfig string) error {
	config, err := clientcmd.Load([]byte(kubeconfig))
	if err != nil || config.Clusters[""] == nil {
		return errors.New("the ConfigMap cluster-info describes no cluster; it is put right within ten minutes")
	}
	// The hosted cluster's administrator can write it, and the command is for a shell.
	cluster := config.Clusters[""]
	if i.Address = strings.TrimPrefix(cluster.Server, "https://"); !hostAndPort.MatchString(i.Address) {
		return fmt.Errorf("the ConfigMap cluster-info has %q in place of an address; it is put right within ten minutes", cluster.Server)
	}
	authorities, err := certutil.ParseCertsPEM(cluster.CertificateAuthorityData)
	for _, authority := range authorities {
		i.Authorities = append(i.Authorities, fmt.Sprintf("sha256:%x", sha256.Sum256(authority.RawSubjectPublicKeyInfo)))
	}
	return err
}

var hostAndPort = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*|\[[0-9a-fA-F:.]+\]):[0-9]+$`)
