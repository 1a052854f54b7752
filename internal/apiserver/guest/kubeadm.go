package guest

import (
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"
)

const clusterDomain = "cluster.local"

// documents are those that kubeadm leaves in a cluster. Some programs read them line by line, as
// Calico's operator does, so they are in kubeadm's own style: blocks, and no needless quotes.
type documents struct {
	ClusterInfo, ClusterConfiguration, KubeletConfiguration string
}

// clusterConfiguration is the part of kubeadm's type that a hosted cluster has.
type clusterConfiguration struct {
	metav1.TypeMeta      `json:",inline"`
	ClusterName          string     `json:"clusterName"`
	KubernetesVersion    string     `json:"kubernetesVersion"`
	ControlPlaneEndpoint string     `json:"controlPlaneEndpoint"`
	ImageRepository      string     `json:"imageRepository"`
	Networking           networking `json:"networking"`
}

type networking struct {
	DNSDomain     string `json:"dnsDomain"`
	ServiceSubnet string `json:"serviceSubnet"`
	PodSubnet     string `json:"podSubnet,omitempty"`
}

// kubeletConfiguration has only fields that every supported kubelet knows.
type kubeletConfiguration struct {
	metav1.TypeMeta    `json:",inline"`
	ClusterDomain      string   `json:"clusterDomain"`
	ClusterDNS         []string `json:"clusterDNS"`
	CgroupDriver       string   `json:"cgroupDriver"`
	RotateCertificates bool     `json:"rotateCertificates"`
	HealthzBindAddress string   `json:"healthzBindAddress"`
	HealthzPort        int32    `json:"healthzPort"`
	Authentication     struct {
		Anonymous toggle `json:"anonymous"`
		Webhook   toggle `json:"webhook"`
		X509      struct {
			ClientCAFile string `json:"clientCAFile"`
		} `json:"x509"`
	} `json:"authentication"`
	Authorization struct {
		Mode string `json:"mode"`
	} `json:"authorization"`
}

type toggle struct {
	Enabled bool `json:"enabled"`
}

func (in Input) documents() (documents, error) {
	p := in.Plane
	info, infoErr := clientcmd.Write(clientcmdapi.Config{Clusters: map[string]*clientcmdapi.Cluster{
		"": {Server: p.Endpoint(), CertificateAuthorityData: in.Trust},
	}})
	cluster, clusterErr := yaml.Marshal(clusterConfiguration{
		TypeMeta:             metav1.TypeMeta{APIVersion: "kubeadm.k8s.io/v1beta4", Kind: "ClusterConfiguration"},
		ClusterName:          p.Name,
		KubernetesVersion:    p.Record.Versions().AddOns,
		ControlPlaneEndpoint: strings.TrimPrefix(p.Endpoint(), "https://"),
		ImageRepository:      p.Registry(in.Mirror),
		Networking: networking{
			DNSDomain:     clusterDomain,
			ServiceSubnet: strings.Join(p.Record.ServiceCIDRs, ","),
			PodSubnet:     p.PodCIDRs(),
		},
	})
	kubelet, kubeletErr := yaml.Marshal(kubeletFor(p.DNSAddress().String()))
	return documents{string(info), string(cluster), string(kubelet)}, errors.Join(infoErr, clusterErr, kubeletErr)
}

func kubeletFor(dnsAddress string) kubeletConfiguration {
	c := kubeletConfiguration{
		TypeMeta:           metav1.TypeMeta{APIVersion: "kubelet.config.k8s.io/v1beta1", Kind: "KubeletConfiguration"},
		ClusterDomain:      clusterDomain,
		ClusterDNS:         []string{dnsAddress},
		CgroupDriver:       "systemd",
		RotateCertificates: true,
		HealthzBindAddress: "127.0.0.1",
		HealthzPort:        10248,
	}
	c.Authentication.Webhook.Enabled = true
	c.Authentication.X509.ClientCAFile = "/etc/kubernetes/pki/ca.crt"
	c.Authorization.Mode = "Webhook"
	return c
}
