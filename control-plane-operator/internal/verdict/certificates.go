package verdict

import "github.com/shardplane/shardplane/api/v1alpha1"

// Certificates is what is known of the plane's authorities and certificates.
type Certificates struct{}

func rotating(Facts) *Problem { return nil }

func certificatesFailing(Facts) *Problem { return nil }

func certificatesStatus(hcp *v1alpha1.HostedControlPlane, _ Facts) v1alpha1.CertificatesStatus {
	return hcp.Status.Certificates
}
