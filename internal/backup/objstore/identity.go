package objstore

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

const credentialsTimeout = 15 * time.Second

// identity supplies the credentials that an Access stands for, when a request first needs them.
// It replaces the library's chain, which ends at the instance metadata address.
type identity struct {
	credentials.Expiry
	access    Access
	transport *http.Transport
	lasting   bool
	source    atomic.Pointer[string]
}

// credentialsError hides its cause from errors.Is: a missing token file is no missing object.
type credentialsError struct{ message string }

func (e credentialsError) Error() string { return e.message }

func (i *identity) IsExpired() bool { return !i.lasting && i.Expiry.IsExpired() }

func (i *identity) Retrieve() (credentials.Value, error) { return i.RetrieveWithCredContext(nil) }

func (i *identity) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	value, source, err := i.find()
	if err != nil {
		return value, credentialsError{fmt.Sprintf("get %s: %v", source, err)}
	}
	i.source.Store(&source)
	if i.lasting = value.Expiration.IsZero(); !i.lasting {
		i.SetExpiration(value.Expiration, credentials.DefaultExpiryWindow)
	}
	return value, nil
}

func (i *identity) find() (value credentials.Value, source string, err error) {
	a := i.access
	if a.keys != (keys{}) {
		return signing(a.keys, time.Time{}), "the credentials in " + envAccessKey + " and " + envSecretKey, nil
	}
	if a.webIdentity.tokenFile != "" && a.webIdentity.role != "" {
		value, err = a.webIdentity.assume(credentialsClient(i.transport))
		return value, "the credentials of role " + a.webIdentity.role, err
	}
	var unusable string
	if a.sharedFiles {
		profile := cmp.Or(a.profile, "default")
		files := credentials.FileAWSCredentials{Profile: profile}
		value, err = files.RetrieveWithCredContext(&credentials.CredContext{Client: credentialsClient(i.transport)})
		if err == nil && value.AccessKeyID == "" {
			err = errors.New("it holds no keys")
		}
		if err == nil || a.profile != "" {
			return value, fmt.Sprintf("the credentials of AWS profile %q", profile), err
		}
		if !errors.Is(err, fs.ErrNotExist) {
			unusable = fmt.Sprintf(" (the default AWS profile: %v)", err)
		}
	}
	if a.container.uri != "" {
		value, err = a.container.ask(i.transport)
		return value, "the credentials from AWS_CONTAINER_CREDENTIALS_FULL_URI", err
	}
	return credentials.Value{SignerType: credentials.SignatureAnonymous},
		"an anonymous request, as no credentials were found" + unusable, nil
}

// String says whose request a store refused.
func (i *identity) String() string {
	if source := i.source.Load(); source != nil {
		return *source
	}
	return "the request"
}

func signing(k keys, expires time.Time) credentials.Value {
	return credentials.Value{
		AccessKeyID: k.id, SecretAccessKey: k.secret, SessionToken: k.token,
		Expiration: expires, SignerType: credentials.SignatureV4,
	}
}

// credentialsClient follows no redirect, which would hand a token to another host.
func credentialsClient(transport *http.Transport) *http.Client {
	return &http.Client{
		Transport:     transport,
		Timeout:       credentialsTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
