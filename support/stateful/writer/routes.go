package writer

import (
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Limits of the HTTPRoute CRD.
const (
	matchesPerRule  = 64
	matchesPerRoute = 128
)

func (to backends) fillIngress(ingress *networkingv1.Ingress, paths []Path) error {
	for i := range ingress.Spec.Rules {
		rule := &ingress.Spec.Rules[i]
		if rule.HTTP != nil {
			continue
		}
		if len(paths) == 0 {
			return fmt.Errorf("the Ingress %s has a rule to fill in, but there are no Paths", ingress.Name)
		}
		rule.HTTP = &networkingv1.HTTPIngressRuleValue{}
		for _, p := range paths {
			target := to.reads
			if takesWrites(paths, p.Prefix) {
				target = to.writes
			}
			port := networkingv1.ServiceBackendPort{Number: target.port.Port}
			rule.HTTP.Paths = append(rule.HTTP.Paths, networkingv1.HTTPIngressPath{
				Path: p.Prefix, PathType: new(networkingv1.PathTypePrefix),
				Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: target.service, Port: port}},
			})
		}
	}
	return nil
}

func (to backends) fillHTTPRoute(route *gatewayv1.HTTPRoute, paths []Path) error {
	if len(route.Spec.Rules) > 0 {
		return nil
	}
	var reads, writes []gatewayv1.HTTPRouteMatch
	for _, p := range paths {
		for _, method := range slices.Compact(slices.Sorted(slices.Values(p.Methods))) {
			match := gatewayv1.HTTPRouteMatch{
				Path:   &gatewayv1.HTTPPathMatch{Type: new(gatewayv1.PathMatchPathPrefix), Value: new(p.Prefix)},
				Method: new(gatewayv1.HTTPMethod(method)),
			}
			if isWrite(method) {
				writes = append(writes, match)
			} else {
				reads = append(reads, match)
			}
		}
	}
	if n := len(reads) + len(writes); n == 0 || n > matchesPerRoute {
		return fmt.Errorf("the HTTPRoute %s takes 1 to %d pairs of path and method, but Paths has %d", route.Name, matchesPerRoute, n)
	}
	route.Spec.Rules = slices.Concat(to.writes.rules(writes), to.reads.rules(reads))
	return nil
}

// rules spells out the CRD's defaults. Its lists are atomic, so an apply replaces them whole.
func (b backend) rules(matches []gatewayv1.HTTPRouteMatch) (rules []gatewayv1.HTTPRouteRule) {
	for chunk := range slices.Chunk(matches, matchesPerRule) {
		service := gatewayv1.BackendObjectReference{
			Group: new(gatewayv1.Group("")), Kind: new(gatewayv1.Kind("Service")),
			Name: gatewayv1.ObjectName(b.service), Port: new(b.port.Port),
		}
		ref := gatewayv1.HTTPBackendRef{BackendRef: gatewayv1.BackendRef{BackendObjectReference: service, Weight: new(int32(1))}}
		rules = append(rules, gatewayv1.HTTPRouteRule{Matches: chunk, BackendRefs: []gatewayv1.HTTPBackendRef{ref}})
	}
	return rules
}
