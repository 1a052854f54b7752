package operator

import (
	"crypto/rand"
	"fmt"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/shardplane/shardplane/examples/auditlog/api"
	"github.com/shardplane/shardplane/support/pki"
	"github.com/shardplane/shardplane/support/stateful/writer"
)

// credentials is the content of the Secret that has the AuditLog's name.
type credentials struct {
	Authority, Serving    pki.KeyPair
	ReadToken, WriteToken []byte
	// Webhook is a file for kube-apiserver's --audit-webhook-config-file.
	Webhook []byte
}

// renew keeps what is still good of the Secret's data, and makes the rest.
func renew(log *api.AuditLog, data map[string][]byte, now time.Time) (c credentials, err error) {
	token := func(key string) []byte {
		if len(data[key]) > 0 {
			return data[key]
		}
		return []byte(rand.Text())
	}
	c = credentials{
		Authority: pki.KeyPair{Cert: data["ca.crt"], Key: data["ca.key"]},
		Serving:   pki.KeyPair{Cert: data["tls.crt"], Key: data["tls.key"]},
		ReadToken: token("read-token"), WriteToken: token("write-token"),
	}
	if len(c.Authority.Cert) == 0 {
		if c.Authority, err = pki.NewAuthority(log.Name, now); err != nil {
			return c, err
		}
	}
	authority, err := pki.ParseAuthority(c.Authority)
	if err != nil {
		return c, fmt.Errorf("the authority in Secret %s: %w", log.Name, err)
	}
	request := pki.Request{CommonName: log.Name, Server: true, Hosts: []string{log.Name + "." + log.Namespace + ".svc", writerHost(log)}}
	if !authority.Satisfies(c.Serving, request, now) {
		if c.Serving, err = authority.Issue(request, now); err != nil {
			return c, err
		}
	}
	c.Webhook, err = clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"store": {Server: "https://" + writerHost(log) + "/v1/batches", CertificateAuthorityData: c.Authority.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"apiserver": {Token: string(c.WriteToken)}},
		Contexts:       map[string]*clientcmdapi.Context{"audit": {Cluster: "store", AuthInfo: "apiserver"}},
		CurrentContext: "audit",
	})
	return c, err
}

func writerHost(log *api.AuditLog) string {
	return writer.ServiceName(log.Name) + "." + log.Namespace + ".svc"
}
