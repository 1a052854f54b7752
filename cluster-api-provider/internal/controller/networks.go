package controller

import (
	"fmt"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// The first is the default of a plane's CRD, and so says nothing of what its author wants.
const defaultServices, serviceDomain = "10.96.0.0/16", "cluster.local"

// takeNetworks gives a plane the ranges of its Cluster. They cannot be changed later, so a disagreement is an error.
func takeNetworks(plane *v1alpha1.Networking, cluster clusterv1.ClusterNetwork) error {
	var services, pods []string
	for _, entry := range plane.ServiceNetwork {
		services = append(services, entry.CIDR)
	}
	for _, entry := range plane.ClusterNetwork {
		pods = append(pods, entry.CIDR)
	}
	const disagree = "the Cluster's clusterNetwork.%s is %v, and plane.networking has %v; make them equal, or leave one out"
	switch theirs := cluster.Services.CIDRBlocks; {
	case len(theirs) == 0:
	case slices.Equal(services, []string{defaultServices}):
		plane.ServiceNetwork = nil
		for _, cidr := range theirs {
			plane.ServiceNetwork = append(plane.ServiceNetwork, v1alpha1.ServiceNetworkEntry{CIDR: cidr})
		}
	case !slices.Equal(services, theirs):
		return fmt.Errorf(disagree, "services", theirs, services)
	}
	switch theirs := cluster.Pods.CIDRBlocks; {
	case len(pods) == 0:
		for _, cidr := range theirs {
			plane.ClusterNetwork = append(plane.ClusterNetwork, v1alpha1.ClusterNetworkEntry{CIDR: cidr})
		}
	case len(theirs) > 0 && !slices.Equal(pods, theirs):
		return fmt.Errorf(disagree, "pods", theirs, pods)
	}
	if cluster.ServiceDomain != "" && cluster.ServiceDomain != serviceDomain {
		return fmt.Errorf("the Cluster's clusterNetwork.serviceDomain is %s, and a plane has only %s; remove it", cluster.ServiceDomain, serviceDomain)
	}
	return nil
}
