package serverconfig

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	apiserverinternal "k8s.io/apiserver/pkg/apis/apiserver"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	apiservervalidation "k8s.io/apiserver/pkg/apis/apiserver/validation"
	authenticationcel "k8s.io/apiserver/pkg/authentication/cel"
	"sigs.k8s.io/yaml"

	"github.com/shardplane/shardplane/api/v1alpha1"
)

var compiler = sync.OnceValue(authenticationcel.NewDefaultCompiler)

func checkAuthentication(a v1alpha1.Authentication, ownIssuers []string) (errs field.ErrorList) {
	if len(a.JWT) == 0 {
		return nil
	}
	path, size := apiServerPath.Child("authentication"), 0
	var config apiserverv1beta1.AuthenticationConfiguration
	for i, raw := range a.JWT {
		issuer, err := decodeStrictly[apiserverv1beta1.JWTAuthenticator](raw)
		if err != nil {
			errs = append(errs, field.Forbidden(path.Child("jwt").Index(i), err.Error()))
		}
		config.JWT, size = append(config.JWT, issuer), size+len(raw.Raw)
	}
	if size > maxBytes {
		errs = append(errs, field.Forbidden(path.Child("jwt"), "has more than 64 KiB; shorten it"))
	}
	if len(errs) > 0 {
		return errs
	}
	var internal apiserverinternal.AuthenticationConfiguration
	if err := apiserverv1beta1.Convert_v1beta1_AuthenticationConfiguration_To_apiserver_AuthenticationConfiguration(&config, &internal, nil); err != nil {
		return field.ErrorList{field.InternalError(path, err)}
	}
	return below(path, apiservervalidation.ValidateAuthenticationConfiguration(compiler(), &internal, ownIssuers))
}

func authentication(a v1alpha1.Authentication) ([]byte, error) {
	if len(a.JWT) == 0 {
		return nil, nil
	}
	// Kubernetes 1.33 has no v1 of it.
	config := apiserverv1beta1.AuthenticationConfiguration{TypeMeta: metav1.TypeMeta{APIVersion: apiserverv1beta1.ConfigSchemeGroupVersion.String(), Kind: "AuthenticationConfiguration"}}
	for _, raw := range a.JWT {
		issuer, err := decodeStrictly[apiserverv1beta1.JWTAuthenticator](raw)
		if err != nil {
			return nil, err
		}
		config.JWT = append(config.JWT, issuer)
	}
	return yaml.Marshal(config)
}
