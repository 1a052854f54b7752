// Command workload is what the tests run on a hosted plane's worker. Busybox neither serves nor verifies TLS.
//
//	workload serve     answers with its host name on port 8080, and as an admission webhook and an aggregated API on 8443
//	workload whoami    asks the kubernetes Service who the pod's token belongs to
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

const account = "/var/run/secrets/kubernetes.io/serviceaccount/"

func main() {
	log.SetFlags(0)
	log.SetOutput(os.Stdout)
	run := map[string]func() error{"serve": serve, "whoami": whoami}[strings.Join(os.Args[1:], " ")]
	if run == nil {
		log.Fatal("usage: workload serve|whoami")
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair([]byte(os.Getenv("CERT")), []byte(os.Getenv("KEY")))
	if err != nil {
		return err
	}
	echo := &http.Server{Addr: ":8080", Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		log.Print("asked for ", r.URL.Path)
		_, _ = io.WriteString(w, host)
	})}
	routes := http.NewServeMux()
	routes.Handle("POST /", refuse(host))
	routes.HandleFunc("GET /apis/e2e.test/v1", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"apiVersion":"v1","kind":"APIResourceList","groupVersion":"e2e.test/v1","resources":[{"name":%q,"kind":"Workload","verbs":[]}]}`, host)
	})
	webhook := &http.Server{Addr: ":8443", Handler: routes, TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}}}
	ended := make(chan error)
	go func() { ended <- echo.ListenAndServe() }()
	go func() { ended <- webhook.ListenAndServeTLS("", "") }()
	return <-ended
}

// refuse admits nothing, and signs the refusal.
func refuse(host string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Request struct{ UID, Name string } }
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":%q,"allowed":false,"status":{"message":%q}}}`,
			review.Request.UID, host+" refuses "+review.Request.Name)
	}
}

// whoami prints the address that the name resolved to, and the user.
func whoami() error {
	token, err := os.ReadFile(account + "token")
	if err != nil {
		return err
	}
	ca, err := os.ReadFile(account + "ca.crt")
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	const host = "kubernetes.default.svc"
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		return err
	}
	// Clients in pods dial the address, so the certificate must have both.
	var user string
	for _, server := range []string{host, addresses[0]} {
		if user, err = review(ctx, server, string(token), roots); err != nil {
			return err
		}
	}
	log.Print(addresses[0], " ", user)
	return nil
}

func review(ctx context.Context, server, token string, roots *x509.CertPool) (string, error) {
	url := "https://" + net.JoinHostPort(server, "443") + "/apis/authentication.k8s.io/v1/selfsubjectreviews"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader("{}"))
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}).Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusCreated {
		return "", fmt.Errorf("%s: %s", url, resp.Status)
	}
	var answer struct {
		Status struct{ UserInfo struct{ Username string } }
	}
	err = json.NewDecoder(resp.Body).Decode(&answer)
	return answer.Status.UserInfo.Username, err
}
