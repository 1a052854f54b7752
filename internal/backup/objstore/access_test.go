package objstore

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// environment replaces the developer's AWS settings, and returns the new home directory.
func environment(t *testing.T, pairs ...string) string {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	t.Setenv("HOME", t.TempDir())
	return os.Getenv("HOME")
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func write(t *testing.T, path, content string) string {
	NewWithT(t).Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
	NewWithT(t).Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

// mirror is a store whose every object tells how its request was signed.
func mirror(t *testing.T, a Access) Store {
	return open(t, "s3://bucket?region=r&endpoint="+serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		key, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="), "/")
		_, _ = fmt.Fprintf(w, "key=%s token=%s", key, r.Header.Get("X-Amz-Security-Token"))
	}), a)
}

func TestASecretOverridesTheEnvironment(t *testing.T) {
	g := NewWithT(t)
	environment(t, "AWS_ACCESS_KEY_ID=env", "AWS_SECRET_ACCESS_KEY=hush", "AWS_SESSION_TOKEN=t", "AWS_REGION=env")
	g.Expect(read(t, mirror(t, FromEnvironment().WithSecret(nil)), "a")).To(BeEquivalentTo("key=env token=t"))
	g.Expect(read(t, mirror(t, Access{}), "a")).To(BeEquivalentTo("key= token="))
	g.Expect(fmt.Sprintf("%+v", FromEnvironment())).NotTo(ContainSubstring("hush"))

	a := FromEnvironment().WithSecret(map[string][]byte{
		envAccessKey: []byte("\ufeffsecret\r\n"), envSecretKey: []byte("s\n"), envDefaultRegion: []byte("secret"),
	})
	g.Expect(read(t, mirror(t, a), "a")).To(BeEquivalentTo("key=secret token="))
	g.Expect(a.region).To(Equal("secret"))
}

func TestOpenRefusesABadSecret(t *testing.T) {
	for key, want := range map[string]string{envAccessKey: "give both", caKey: "holds no certificate", envEndpoint: "must be https://HOST"} {
		_, err := Open(parse(t, "s3://bucket"), Access{}.WithSecret(map[string][]byte{key: []byte("x")}))
		NewWithT(t).Expect(err).To(saying(want))
	}
}

func TestSharedCredentialsFile(t *testing.T) {
	g, home := NewWithT(t), environment(t)
	g.Expect(read(t, mirror(t, FromEnvironment()), "a")).To(BeEquivalentTo("key= token="))

	const profile = "[%[1]s]\naws_access_key_id = %[1]s\naws_secret_access_key = s\n"
	write(t, filepath.Join(home, ".aws", "credentials"), fmt.Sprintf(profile, "default")+fmt.Sprintf(profile, "other"))
	g.Expect(read(t, mirror(t, FromEnvironment()), "a")).To(BeEquivalentTo("key=default token="))
	t.Setenv("AWS_PROFILE", "other")
	g.Expect(read(t, mirror(t, FromEnvironment()), "a")).To(BeEquivalentTo("key=other token="))
	t.Setenv("AWS_PROFILE", "typo")
	g.Expect(errorOf(read(t, mirror(t, FromEnvironment()), "a"))).To(saying(`AWS profile "typo"`))
}

func TestWebIdentity(t *testing.T) {
	g := NewWithT(t)
	var calls atomic.Int32
	sts := serve(t, func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		token := r.FormValue("WebIdentityToken")
		lifetime, err := time.ParseDuration(token)
		if err != nil || r.FormValue("RoleArn") != "backup" {
			http.Error(w, "<Error><Code>AccessDenied</Code><Message>not trusted</Message></Error>", http.StatusForbidden)
			return
		}
		_, _ = fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
			<AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>role</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleWithWebIdentityResult>
			</AssumeRoleWithWebIdentityResponse>`, token, time.Now().Add(lifetime).Format(time.RFC3339))
	})
	tokenFile := filepath.Join(t.TempDir(), "token")
	environment(t, "AWS_WEB_IDENTITY_TOKEN_FILE="+tokenFile, "AWS_ROLE_ARN=backup", "AWS_ENDPOINT_URL_STS="+sts)
	store := mirror(t, FromEnvironment())

	g.Expect(errorOf(read(t, store, "a"))).To(And(saying(tokenFile), Not(MatchError(fs.ErrNotExist))))
	write(t, tokenFile, "stranger")
	g.Expect(errorOf(read(t, store, "a"))).To(saying("role backup: not trusted"))
	write(t, tokenFile, "-1m\n")
	g.Expect(read(t, store, "a")).To(BeEquivalentTo("key=role token=-1m"))
	write(t, tokenFile, "1h")
	for range 2 {
		g.Expect(read(t, store, "a")).To(BeEquivalentTo("key=role token=1h"))
	}
	g.Expect(calls.Load()).To(BeEquivalentTo(3), "keys are renewed when they expire, and not before")
}

func TestContainerCredentials(t *testing.T) {
	g := NewWithT(t)
	agent := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"AccessKeyId": "pod", "SecretAccessKey": "s", "Token": %q}`, r.Header.Get("Authorization"))
	})
	environment(t, "AWS_CONTAINER_CREDENTIALS_FULL_URI="+agent,
		"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE="+write(t, filepath.Join(t.TempDir(), "token"), "t\n"))
	g.Expect(read(t, mirror(t, FromEnvironment()), "a")).To(BeEquivalentTo("key=pod token=t"))
	g.Expect(mayHoldToken(&url.URL{Scheme: "http", Host: "agent.invalid"})).To(BeFalse())
}
