package credentials

import (
	"context"
	"fmt"
	"slices"

	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/support/pki"
)

// traces are what the other items still hold of one role's authorities.
type traces struct {
	anchors []*pki.Authority
	leaves  [][]byte
}

func (t *traces) add(anchors ...*pki.Authority) {
	for _, anchor := range anchors {
		if !includes(t.anchors, anchor.ID()) {
			t.anchors = append(t.anchors, anchor)
		}
	}
}

func includes(anchors []*pki.Authority, id string) bool {
	return slices.ContainsFunc(anchors, func(a *pki.Authority) bool { return a.ID() == id })
}

// allOf reports whether nothing that was found comes from another authority than k.
func (t *traces) allOf(k *keyed) bool {
	return !slices.ContainsFunc(t.anchors, func(a *pki.Authority) bool { return a.ID() != k.ID() }) &&
		!slices.ContainsFunc(t.leaves, func(leaf []byte) bool { return !k.Signed(leaf) })
}

func (e *ensurer) findTraces(ctx context.Context, a *authority) (*traces, error) {
	t := &traces{anchors: pki.ParseAnchors([]byte(a.rotation.Orphans))}
	var shared, chains []*pki.Authority
	for _, l := range e.catalog.leavesOf(a.item) {
		files, err := e.store.Get(ctx, l.item)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", l.item.Name, err)
		}
		t.add(pki.ParseAnchors(slices.Concat(files[caCert], embeddedTrust(files[KubeconfigFile])))...)
		cert := files[l.item.Files[0]]
		if _, err := pki.ParseLeaf(cert); err == nil {
			t.leaves = append(t.leaves, cert)
		}
		if chain := pki.ParseAnchors(cert); len(chain) > 0 {
			chains = append(chains, chain[0])
		}
	}
	for _, b := range e.catalog.bundles {
		for i, signers := range b.signers {
			if !slices.ContainsFunc(signers, func(s Item) bool { return s.Name == a.item.Name }) {
				continue
			}
			files, err := e.store.Get(ctx, b.item)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", b.item.Name, err)
			}
			if found := pki.ParseAnchors(files[b.item.Files[i]]); len(signers) == 1 {
				t.add(found...)
			} else {
				shared = append(shared, found...)
			}
		}
	}
	for _, anchor := range shared { // some are other shards'
		if anchor.CommonName() == commonName(a.item) || slices.ContainsFunc(t.leaves, anchor.Signed) {
			t.add(anchor)
		}
	}
	t.add(chains...) // last, because it may be a cross-signed form
	return t, nil
}

func embeddedTrust(kubeconfig []byte) []byte {
	var config clientcmdv1.Config
	if err := yaml.Unmarshal(kubeconfig, &config); err != nil || len(config.Clusters) == 0 {
		return nil
	}
	return config.Clusters[0].Cluster.CertificateAuthorityData
}
