package addons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/control-plane-operator/internal/addons/addonplan"
	"github.com/shardplane/shardplane/support/component"
)

const (
	// errorPatience outlasts the moment in which a new CRD is not served yet, or an apiserver restarts.
	errorPatience = 15 * time.Second
	// readyPatience is for workloads that have no deadline of their own, such as a DaemonSet on many nodes.
	readyPatience = 30 * time.Minute
)

// brokenError is one that no further round will mend.
type brokenError struct{ error }

// install is the job that keeps a revision on a plane.
func (t *task) install(ctx context.Context, previous outcome) (_ outcome, again time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	if previous.revision != t.revision {
		previous = outcome{}
	}
	stored, have, err := t.begin(ctx, previous)
	if err != nil {
		next := judge(t.revision, nil, err, previous, have, time.Now())
		return next, next.pause()
	}
	components, err := t.apply(ctx, stored)
	now := time.Now()
	next := judge(t.revision, components, err, previous, have, now)
	have = have.judged(next.phase, t.planeWell, t.soak, now)
	switch saveErr := t.save(ctx, stored, have); {
	case saveErr != nil:
		next = judge(t.revision, components, errors.Join(err, saveErr), previous, have, now)
	case next.phase == v1alpha1.AddOnReady && have.turn == "", errors.As(err, new(brokenError)):
		return next, calm
	case next.phase == v1alpha1.AddOnReady && have.turn == failing:
		next.phase, next.message = v1alpha1.AddOnFailing, "the plane is degraded in its turn"
		return next, calm
	case next.phase == v1alpha1.AddOnReady:
		next.phase, next.message = v1alpha1.AddOnProgressing, "it runs, and is watched for "+t.soak.String()
		return next, min(troubled, max(time.Until(have.wellSince.Add(t.soak)), time.Second))
	}
	return next, next.pause()
}

// judge sums up a round. It is pure.
func judge(revision string, components []component.Status, err error, previous outcome, have installation, now time.Time) outcome {
	next := outcome{revision: revision, phase: v1alpha1.AddOnProgressing, unsettled: cmp.Or(previous.unsettled, now)}
	if err != nil {
		next.message, next.erring = err.Error(), cmp.Or(previous.erring, now)
		if errors.As(err, new(brokenError)) || have.turn == failing || now.Sub(next.erring) >= errorPatience {
			next.phase = v1alpha1.AddOnFailing
		}
		return next
	}
	var messages []string
	for _, c := range components {
		if c.Message != "" {
			messages = append(messages, c.Name+": "+c.Message)
		}
	}
	switch next.message = strings.Join(messages, ". "); {
	case !slices.ContainsFunc(components, func(c component.Status) bool { return !c.Settled }):
		next.phase, next.unsettled = v1alpha1.AddOnReady, time.Time{}
	case slices.ContainsFunc(components, func(c component.Status) bool { return c.Reason != "" }),
		have.turn == failing, now.Sub(next.unsettled) >= readyPatience:
		next.phase = v1alpha1.AddOnFailing
	}
	return next
}

// begin has the installation say the revision, before any of that is applied.
func (t *task) begin(ctx context.Context, previous outcome) (stored *corev1.ConfigMap, have installation, err error) {
	stored = installationObject(t.namespace(), t.name)
	switch err := t.env.Live.Get(ctx, client.ObjectKeyFromObject(stored), stored); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return nil, have, err
	case stored.Labels[component.Label] != installationPart:
		return nil, have, &component.OwnershipError{Kind: "ConfigMap", Name: stored.Name}
	default:
		if have, err = parseInstallation(stored); err != nil {
			return nil, have, err
		}
	}
	switch {
	case have.revision == t.revision && previous.revision == "": // nothing is known of the time before this job
		have.wellSince = time.Time{}
	case have.revision == t.revision:
	case t.revision == noRevision && stored.UID == "":
		return nil, have, errRemoved
	case t.revision != noRevision && t.content == nil: // the pass saw an installation that is out of date
		return nil, have, errors.New("the plane has gone on to another revision")
	default:
		have = installation{revision: t.revision, turn: rolling}
	}
	return stored, have, t.save(ctx, stored, have)
}

func (t *task) save(ctx context.Context, stored *corev1.ConfigMap, next installation) error {
	if maps.Equal(stored.Data, next.data()) && len(stored.OwnerReferences) == 1 && stored.OwnerReferences[0].UID == t.plane.UID {
		return nil
	}
	stored.Data, stored.OwnerReferences = next.data(), []metav1.OwnerReference{t.plane}
	if stored.ResourceVersion == "" {
		return t.env.Client.Create(ctx, stored)
	}
	return t.env.Client.Update(ctx, stored)
}

func (t *task) apply(ctx context.Context, owner *corev1.ConfigMap) ([]component.Status, error) {
	content, err := t.loadContent(ctx)
	if err != nil {
		return nil, err
	}
	in := addonplan.Input{Name: t.name, Content: *content, Values: t.values, Scheme: t.env.Client.Scheme(), Pods: t.pods}
	if in.Kubeconfig, err = t.keepKubeconfig(ctx, owner, content.Identity); err != nil {
		return nil, fmt.Errorf("Secret %s: %w", addonplan.KubeconfigName(t.name), err) //nolint:staticcheck // it is a kind
	}
	hosted, hangUp, err := t.hostedEngine(ctx)
	if err != nil {
		return nil, err
	}
	defer hangUp()
	var nodes corev1.NodeList
	if err := hosted.Client.List(ctx, &nodes, client.Limit(1)); err != nil {
		return nil, err
	}
	in.Nodeless = len(nodes.Items) == 0
	plans, err := addonplan.Build(in)
	if err != nil {
		return nil, brokenError{err}
	}

	var inside component.Report
	var insideErr error
	if plans.Hosted != nil {
		inside, insideErr = hosted.Apply(ctx, plans.Hosted)
	} else if gone, err := hosted.Delete(ctx); !gone {
		insideErr = cmp.Or(err, errLingering)
	}
	beside, besideErr := t.engine.Apply(ctx, owner, plans.Namespace(inside.Components))
	return slices.Concat(inside.Components, beside.Components), errors.Join(insideErr, besideErr)
}
