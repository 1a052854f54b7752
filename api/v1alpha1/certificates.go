package v1alpha1

// Certificates says where the plane's authorities come from.
type Certificates struct{}

// CertificatesStatus is the state of the plane's authorities and certificates.
type CertificatesStatus struct{}
