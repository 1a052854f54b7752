package objstore

import (
	"cmp"
	"os"
	"strings"
	"time"
)

const (
	envAccessKey     = "AWS_ACCESS_KEY_ID"
	envSecretKey     = "AWS_SECRET_ACCESS_KEY"
	envSessionToken  = "AWS_SESSION_TOKEN"
	envRegion        = "AWS_REGION"
	envDefaultRegion = "AWS_DEFAULT_REGION"
	envS3Endpoint    = "AWS_ENDPOINT_URL_S3"
	envEndpoint      = "AWS_ENDPOINT_URL"
	caKey            = "ca.crt"
)

// SecretKeys lists every key that WithSecret reads. None names a file, a profile or a role, so a
// Secret cannot make a process give away what is its own.
var SecretKeys = []string{
	envAccessKey, envSecretKey, envSessionToken, envRegion, envDefaultRegion, envS3Endpoint, envEndpoint, caKey,
}

// Access is how to reach a store and who to be there. The zero value is anonymous, and takes no
// identity from the environment. A location's own endpoint and region come before those here.
type Access struct {
	// StallLimit is how long a transfer may make no progress. Zero means a minute.
	StallLimit time.Duration

	keys             keys
	region, endpoint string
	caFile, caPEM    string

	sharedFiles bool
	profile     string
	webIdentity webIdentity
	container   container
}

type keys struct{ id, secret, token string }

// FromEnvironment reads the variables that the AWS CLI does. Credentials come from the first of:
// keys, web identity, the shared files, a container's agent. Instance metadata is never asked,
// because a node's role is not the tenant's.
func FromEnvironment() Access {
	// A variable filled from a Secret has the same stray line ends.
	get := func(name string) string { return trim(os.Getenv(name)) }
	return Access{
		caFile:      get("AWS_CA_BUNDLE"),
		sharedFiles: true,
		profile:     get("AWS_PROFILE"),
		webIdentity: webIdentity{
			tokenFile: get("AWS_WEB_IDENTITY_TOKEN_FILE"),
			role:      get("AWS_ROLE_ARN"),
			endpoint:  cmp.Or(get("AWS_ENDPOINT_URL_STS"), get(envEndpoint)),
			region:    cmp.Or(get(envRegion), get(envDefaultRegion)),
		},
		container: container{
			uri:       get("AWS_CONTAINER_CREDENTIALS_FULL_URI"),
			token:     get("AWS_CONTAINER_AUTHORIZATION_TOKEN"),
			tokenFile: get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
		},
	}.with(get)
}

// WithSecret returns a overridden by the SecretKeys in a Secret's data. Its ca.crt is trusted
// besides the system's authorities.
func (a Access) WithSecret(data map[string][]byte) Access {
	get := func(key string) string { return trim(string(data[key])) }
	a.caPEM = cmp.Or(get(caKey), a.caPEM)
	return a.with(get)
}

func (a Access) with(get func(string) string) Access {
	// The three belong together: one identity's token is of no use with another's key.
	if given := (keys{get(envAccessKey), get(envSecretKey), get(envSessionToken)}); given != (keys{}) {
		a.keys = given
	}
	a.region = cmp.Or(get(envRegion), get(envDefaultRegion), a.region)
	a.endpoint = cmp.Or(get(envS3Endpoint), get(envEndpoint), a.endpoint)
	return a
}

// String keeps the keys out of logs.
func (Access) String() string { return "objstore.Access{...}" }

// trim removes what editors and echo add to a value.
func trim(value string) string { return strings.TrimSpace(strings.TrimPrefix(value, "\ufeff")) }
