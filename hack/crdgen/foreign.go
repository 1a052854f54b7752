package main

import (
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

// quantityPattern is narrower than Kubernetes' own, which admits 1e1.5 and 1e-999999999. Go cannot
// decode the first and needs minutes for the second, so either would stall the operator for all planes.
const quantityPattern = `^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$`

const tlsProfile = "spec.configuration.apiServer.tlsSecurityProfile"

// tightenForeignTypes limits the types whose markers we cannot edit.
func tightenForeignTypes(root *schema) {
	walk(root, "", func(path string, s *schema) {
		if s.XIntOrString && !strings.HasSuffix(path, ".maxSurge") {
			narrowQuantity(s)
		}
		if strings.HasSuffix(path, ".resources") && s.Type == "object" {
			narrowResources(s)
		}
	})

	for _, path := range []string{"spec.pullSecret", "spec.etcd.unmanaged.tls.clientSecret"} {
		edit(root, path, func(s *schema) {
			s.Required = []string{"name"}
			s.Properties["name"] = schema{Type: "string", Description: "Name is the Secret's name.", MaxLength: ptr.To[int64](253)}
		})
		constrain(root, path+".name", rule{
			Rule:    `!format.dns1123Subdomain().validate(self).hasValue()`,
			Message: "must be the name of a Secret: lower-case letters, digits, dots and dashes",
		})
	}

	edit(root, tlsProfile+".type", func(s *schema) { s.Default = &apiextensionsv1.JSON{Raw: []byte(`"Intermediate"`)} })
	edit(root, tlsProfile+".custom.ciphers", func(s *schema) { s.MaxItems = ptr.To[int64](128) })
	for _, profile := range []string{"Old", "Intermediate", "Modern", "Custom"} {
		block := strings.ToLower(profile)
		constrain(root, tlsProfile, rule{
			Rule:      fmt.Sprintf(`self.type == '%s' || !has(self.%s)`, profile, block),
			FieldPath: "." + block,
			Message:   fmt.Sprintf("is allowed only when type is %s; remove it or change type", profile),
		})
	}
	constrain(root, tlsProfile, rule{
		Rule:      `self.type != 'Custom' || (has(self.custom) && has(self.custom.minTLSVersion))`,
		FieldPath: ".custom",
		Message:   "is required when type is Custom; give its minTLSVersion and ciphers",
	})
}

func narrowQuantity(s *schema) { s.Pattern, s.MaxLength = quantityPattern, ptr.To[int64](32) }

// narrowResources leaves of a container's resources what a control plane's pod can have.
func narrowResources(s *schema) {
	delete(s.Properties, "claims")
	for _, name := range []string{"limits", "requests"} {
		list := s.Properties[name]
		list.Description, list.MaxProperties = "Quantities of cpu, memory and ephemeral-storage.", ptr.To[int64](3)
		narrowQuantity(list.AdditionalProperties.Schema)
		s.Properties[name] = list
	}
}
