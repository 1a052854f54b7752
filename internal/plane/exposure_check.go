package plane

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

// externalDNS starts the annotations that only publish a name.
const externalDNS = "external-dns."

func checkExposure(spec *v1alpha1.HostedControlPlaneSpec) (errs field.ErrorList) {
	if spec.Exposure == nil {
		return nil
	}
	e, path := exposureOf(spec), field.NewPath("spec", "exposure")
	errs = slices.Concat(checkEntrance(path, e.Type, e.Entrance), checkEntrance(path.Child("tunnel"), e.Type, e.Tunnel), checkEntrance(path.Child("relay"), e.Type, e.Relay))
	for i, name := range e.ExtraNames {
		if !isAddress(name) && !isName(strings.TrimPrefix(name, "*.")) {
			errs = append(errs, field.Invalid(path.Child("extraNames").Index(i), name, notAHost))
		}
	}
	for i, cidr := range e.SourceRanges {
		if _, problem := parseRange(cidr); problem != "" {
			errs = append(errs, field.Invalid(path.Child("sourceRanges").Index(i), cidr, problem))
		}
	}
	if e.ClassName != "" && len(validation.IsQualifiedName(e.ClassName)) > 0 {
		errs = append(errs, field.Invalid(path.Child("className"), e.ClassName, "is not the name of a class; write one such as nginx or example.com/internal"))
	}
	if g := e.Gateway; g != nil && slices.ContainsFunc([]string{g.Name, g.Namespace, g.SectionName}, func(name string) bool { return name != "" && !isName(name) }) {
		errs = append(errs, field.Invalid(path.Child("gateway"), field.OmitValueType{}, "its names take only lower-case letters, digits, dots and dashes"))
	}
	if len(errs) > 0 {
		return errs
	}
	api, tunnel, relay := apiEntrance(e), tunnelEntrance(e), relayEntrance(e)
	switch {
	case !e.Type.RoutesByName() && !equality.Semantic.DeepEqual(e.Relay, v1alpha1.Entrance{}):
		errs = append(errs, field.Forbidden(path.Child("relay"), "only the types TLSRoute, Ingress and Route have one; remove it"))
	case e.Type == v1alpha1.ExposeNodePort && api.Port != 0 && api.Port == tunnel.Port:
		errs = append(errs, field.Invalid(path.Child("tunnel", "port"), tunnel.Port, "the API has that node port; give another, or leave it out"))
	case e.Type.RoutesByName():
		errs = slices.Concat(checkRoutedHost(path.Child("tunnel", "host"), tunnel, api), checkRoutedHost(path.Child("relay", "host"), relay, api, tunnel))
	}
	return errs
}

const notAHost = "is neither a DNS name in lower case nor an IP address; leave out any scheme, port or brackets"

func isName(host string) bool {
	return len(validation.IsDNS1123Subdomain(host)) == 0 && !slices.ContainsFunc(strings.Split(host, "."), func(label string) bool { return len(label) > validation.DNS1123LabelMaxLength })
}

func isAddress(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.Zone() == "" && !ip.IsUnspecified()
}

func checkEntrance(path *field.Path, kind v1alpha1.ExposureType, e v1alpha1.Entrance) (errs field.ErrorList) {
	switch {
	case e.Host == "":
	case !isAddress(e.Host) && (!isName(e.Host) || strings.Trim(e.Host, "0123456789.") == ""):
		errs = append(errs, field.Invalid(path.Child("host"), e.Host, notAHost))
	case isAddress(e.Host) && kind.RoutesByName():
		errs = append(errs, field.Invalid(path.Child("host"), e.Host, fmt.Sprintf("a %s tells connections apart by name; give a DNS name", kind)))
	}
	// The operator writes these objects with its own rights, and their controllers have more still.
	for _, key := range slices.Sorted(maps.Keys(e.Annotations)) {
		switch at := path.Child("annotations").Key(key); {
		case kind.RoutesByName() && !strings.HasPrefix(key, externalDNS):
			errs = append(errs, field.Forbidden(at, fmt.Sprintf("it could configure a router that others share, so a %s takes only ExternalDNS's annotations; remove it", kind)))
		case strings.Contains(strings.ToLower(key), "secret"):
			errs = append(errs, field.Forbidden(at, "it could have a controller read or write a Secret, and TLS ends at the plane anyway; remove it"))
		case strings.HasPrefix(key, "shardplane.io/"):
			errs = append(errs, field.Forbidden(at, "it is Shardplane's own; remove it"))
		}
	}
	return append(errs, apivalidation.ValidateAnnotations(e.Annotations, path.Child("annotations"))...)
}

func checkRoutedHost(path *field.Path, e Entrance, others ...Entrance) field.ErrorList {
	switch {
	case e.Host == "":
	case !isName(e.Host):
		return field.ErrorList{field.Required(path, "the name that follows from the API's would be too long; give one")}
	case slices.ContainsFunc(others, func(other Entrance) bool { return other.Host == e.Host }):
		return field.ErrorList{field.Invalid(path, e.Host, "another entrance has that name, and they are told apart by it; give each its own")}
	}
	return nil
}
