package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/internal/plane"
)

// serverMetadata is what a cluster adds to an object, and means nothing outside that cluster.
var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
	"deletionGracePeriodSeconds", "managedFields", "ownerReferences", "selfLink",
}

// validate checks a plane as the API server and then the operator would. The result is of use only
// if nothing was found.
func validate(hcp object, checks []Check, found *report) *v1alpha1.HostedControlPlane {
	runningVersion, _ := block(hcp, "status")["version"].(string)
	var typed v1alpha1.HostedControlPlane
	if !admit(hcp, planeSchema(), &typed, found) {
		return nil
	}
	typed.Status.Version = runningVersion
	found.addFresh(explain(plane.Check(&typed.Spec)))
	for _, check := range checks {
		found.addFresh(explain(check(&typed)))
	}
	return &typed
}

// admit checks an object as the API server would, and decodes it without the values that are refused.
func admit(o object, s *schema.Structural, typed metav1.Object, found *report) (decoded bool) {
	delete(o, "status")
	for _, key := range serverMetadata {
		delete(block(o, "metadata"), key)
	}

	screen(o, s, nil, found)
	found.misshapen = maps.Clone(found.places)
	applyDefaults(o, s)
	found.addFresh(explain(validation.ValidateCustomResource(nil, o, validation.NewSchemaValidatorFromOpenAPI(s.ToKubeOpenAPI()))))
	checkRules(o, nil, s, found)
	found.addFresh(explain(listtype.ValidateListSetsAndMaps(nil, s, o)))

	// A refused value may not decode, and would hide what is wrong with the others.
	for place := range found.places {
		holder, key := locate(o, place)
		if kind := typeOf(holder[key]); kind == "string" || kind == "integer" {
			delete(holder, key)
		}
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o, typed); err != nil {
		if found.empty() {
			found.add("", "it cannot be decoded: %v", err)
		}
		return false
	}
	found.addFresh(explain(apivalidation.ValidateObjectMetaAccessor(
		typed, typed.GetNamespace() != "", apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))))
	return true
}

// explain puts the errors of Kubernetes' validators into the form of our own.
func explain(errs field.ErrorList) []Problem {
	problems := make([]Problem, len(errs))
	for i, err := range errs {
		message := strings.TrimPrefix(err.Detail, err.Field+" in body ")
		switch {
		case err.Type == field.ErrorTypeRequired && strings.HasSuffix(err.Field, ".apiGroup"):
			message = `is required; write apiGroup: "" for a core kind`
		case err.Type == field.ErrorTypeRequired && message == "":
			message = "is required; add it"
		case err.Type == field.ErrorTypeRequired:
			message = "is required; " + message
		case err.Type == field.ErrorTypeDuplicate:
			key, _ := json.Marshal(err.BadValue)
			message = fmt.Sprintf("duplicate of an earlier item, %s; list each once", key)
		case strings.HasPrefix(message, "should have at least 1 "):
			message = "is empty; fill it in or leave it out"
		case err.BadValue == field.OmitValueType{} && message != "": // the value may be a secret
		case err.Type == field.ErrorTypeInvalid || err.Type == field.ErrorTypeNotSupported:
			message = fmt.Sprintf("%q is not allowed: %s", shorten(fmt.Sprint(err.BadValue), maxQuoted), message)
		case message == "":
			message = err.ErrorBody()
		}
		problems[i] = Problem{Where: err.Field, Message: message}
	}
	return problems
}
