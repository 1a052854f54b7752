package objstore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// webIdentity trades a service account's token for the keys of a role.
type webIdentity struct{ tokenFile, role, endpoint, region string }

func (w webIdentity) assume(client *http.Client) (credentials.Value, error) {
	sts := credentials.STSWebIdentity{
		Client:      client,
		STSEndpoint: w.stsEndpoint(),
		RoleARN:     w.role,
		// Read each time, because the kubelet replaces it.
		GetWebIDTokenExpiry: func() (*credentials.WebIdentityToken, error) {
			token, err := os.ReadFile(w.tokenFile)
			return &credentials.WebIdentityToken{Token: trim(string(token))}, err
		},
	}
	value, err := sts.RetrieveWithCredContext(nil)
	if err == nil && value.AccessKeyID == "" {
		err = errors.New("STS answered without keys")
	}
	return value, err
}

func (w webIdentity) stsEndpoint() string {
	switch {
	case w.endpoint != "":
		return w.endpoint
	case w.region == "":
		return "https://sts.amazonaws.com"
	case strings.HasPrefix(w.region, "cn-"):
		return "https://sts." + w.region + ".amazonaws.com.cn"
	}
	return "https://sts." + w.region + ".amazonaws.com"
}

// container asks an agent beside the pod for keys, as EKS Pod Identity has it.
type container struct{ uri, token, tokenFile string }

// agentHosts are those besides loopback that the AWS SDKs send the token to without TLS.
var agentHosts = []string{"localhost", "169.254.170.2", "169.254.170.23", "fd00:ec2::23"}

func mayHoldToken(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || address.IsLoopback() || slices.Contains(agentHosts, u.Hostname())
}

func (c container) ask(transport *http.Transport) (credentials.Value, error) {
	request, err := c.request()
	if err != nil {
		return credentials.Value{}, err
	}
	// The agent is on this node, where a proxy is not.
	direct := transport.Clone()
	direct.Proxy, direct.DisableKeepAlives = nil, true
	response, err := credentialsClient(direct).Do(request)
	if err != nil {
		return credentials.Value{}, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return credentials.Value{}, fmt.Errorf("the agent answered %s; check that the service account has a role", response.Status)
	}
	var answer struct {
		AccessKeyID, SecretAccessKey, Token string
		Expiration                          time.Time
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer); err != nil || answer.AccessKeyID == "" {
		return credentials.Value{}, errors.New("the agent answered without keys")
	}
	return signing(keys{answer.AccessKeyID, answer.SecretAccessKey, answer.Token}, answer.Expiration), nil
}

func (c container) request() (*http.Request, error) {
	request, err := http.NewRequest(http.MethodGet, c.uri, nil)
	if err != nil {
		return nil, err
	}
	if !mayHoldToken(request.URL) {
		return nil, fmt.Errorf("%s is neither loopback nor a container agent; use https", request.URL.Host)
	}
	if c.tokenFile != "" {
		token, err := os.ReadFile(c.tokenFile)
		if err != nil {
			return nil, err
		}
		c.token = trim(string(token))
	}
	if c.token != "" {
		request.Header.Set("Authorization", c.token)
	}
	return request, nil
}
