package migration

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shardplane/shardplane/support/stateful/migration/internal/volumecopy"
)

// Both commands take the volume's directory, the Secret's directory and the Job's address.
const (
	gateCommand = "shardplane-migration-gate"
	sendCommand = "shardplane-migration-send"
)

// releasedKey replaces the key pair in the Secret when the old claim is gone.
const releasedKey = "released"

// Main runs the gate or the Job and exits, if the process was started as one of them. Otherwise
// it returns at once. Call it first in the main function of [Migration.Program].
func Main() {
	if len(os.Args) != 5 {
		return
	}
	var run func(root *os.Root, secretDir, address string) error
	switch os.Args[1] {
	case gateCommand:
		run = gate
	case sendCommand:
		run = send
	default:
		return
	}
	root, err := os.OpenRoot(os.Args[2])
	if err == nil {
		err = run(root, os.Args[3], os.Args[4])
	}
	if err != nil {
		// The kubelet puts the end of the log into the pod's status, where Prepare finds it.
		fmt.Fprintln(os.Stderr, failurePrefix+err.Error())
		os.Exit(1)
	}
	os.Exit(0)
}

const failurePrefix = "migration failed: "

// send never succeeds: a Job that was complete would not come back after an eviction.
func send(root *os.Root, secretDir, address string) error {
	if _, err := loadTLS(secretDir); err != nil {
		return err
	}
	// A Secret that is deleted comes back with a new key, which the gates pick up too.
	current := func(*tls.ClientHelloInfo) (*tls.Config, error) { return loadTLS(secretDir) }
	listener, err := tls.Listen("tcp", address, &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: current})
	if err != nil {
		return err
	}
	log.Printf("serving the old volume on %s", listener.Addr())
	server := http.Server{Handler: volumecopy.Source(root), ReadHeaderTimeout: time.Minute}
	return server.Serve(listener)
}

// gate returns nil once the volume is marked. It waits for the Job without failing, because the
// kubelet would delay each new attempt by up to five minutes.
func gate(root *os.Root, secretDir, address string) error {
	var reported string
	for ; ; time.Sleep(time.Second) {
		err := attempt(root, secretDir, address)
		if !errors.Is(err, volumecopy.ErrUnreachable) {
			return err
		}
		if err.Error() != reported {
			reported = err.Error()
			log.Printf("waiting: %s", reported)
		}
	}
}

func attempt(root *os.Root, secretDir, address string) error {
	if marked, err := volumecopy.IsMarked(root); err != nil || marked {
		return err
	}
	if _, err := os.Stat(filepath.Join(secretDir, releasedKey)); err == nil {
		return volumecopy.Skip(root)
	}
	// A missing Secret must not pass for a release: the workload would start without its data.
	config, err := loadTLS(secretDir)
	if err != nil {
		return fmt.Errorf("%w: %w", volumecopy.ErrUnreachable, err)
	}
	transport := &http.Transport{
		TLSClientConfig: config, TLSHandshakeTimeout: 30 * time.Second, MaxIdleConnsPerHost: 16,
		DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
	}
	defer transport.CloseIdleConnections()
	source := volumecopy.Remote{Client: &http.Client{Transport: transport}, URL: "https://" + address}
	return volumecopy.Fill(context.Background(), root, source, log.Default())
}

func loadTLS(secretDir string) (*tls.Config, error) {
	cert, certErr := os.ReadFile(filepath.Join(secretDir, corev1.TLSCertKey))
	key, keyErr := os.ReadFile(filepath.Join(secretDir, corev1.TLSPrivateKeyKey))
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	return volumecopy.TLS(cert, key)
}
