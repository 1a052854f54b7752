package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/control-plane-operator/internal/components"
	"github.com/shardplane/shardplane/control-plane-operator/internal/verdict"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/kubestore"
	"github.com/shardplane/shardplane/internal/plane"
)

// admit sets p.plane and p.credentials if the spec is to be acted on.
func (p *pass) admit(ctx context.Context) error {
	resolved, errs := plane.Resolve(p.hcp, p.record.Record)
	if len(errs) > 0 {
		p.refuse(verdict.ReasonInvalidSpec, "%v", errs.ToAggregate())
		return nil
	}
	if p.facts.PausedUntil != "" {
		return nil
	}
	// The cache may still hold the keys of a plane that was deleted a moment ago.
	p.store.Uncached = !p.record.KeysIssued
	set, err := credentials.Ensure(ctx, p.store, resolved, plane.APIServerURL(p.hcp.Namespace), p.now)
	if err != nil {
		return err
	}
	p.record.KeysIssued = true
	if item, ok := credentials.Supplied(resolved); ok {
		set[item.Name], err = p.store.Supplied(ctx, item)
		if _, incomplete := errors.AsType[*kubestore.IncompleteError](err); incomplete || apierrors.IsNotFound(err) {
			p.refuse("UnmanagedEtcdMisconfigured", "spec.etcd.unmanaged.tls.clientSecret: %v; create it in namespace %s with the keys %s",
				err, p.hcp.Namespace, strings.Join(item.Files, ", "))
			p.again(recheck)
			return nil
		}
		if err != nil {
			return err
		}
	}
	p.plane, p.credentials = resolved, set
	return nil
}

// apply saves the record and then makes the objects, in that order: no pod may rest on something
// that the record does not yet say.
func (p *pass) apply(ctx context.Context) error {
	in := components.Input{
		Scheme:      p.env.Client.Scheme(),
		Plane:       p.plane,
		Fleet:       p.fleet,
		Credentials: p.credentials,
		Quorate:     sets.New[string](),
	}
	var notices []notice
	for _, s := range p.facts.Shards {
		notices = append(notices, learn(p.record.Record, s.Record.Name, s.Report, p.now)...)
		if s.Report.Available {
			in.Quorate.Insert(s.Record.Name)
		}
	}
	var err error
	if in.LastGood, err = p.lastGoodTemplates(ctx); err != nil {
		return err
	}
	plan, workloads, err := components.Build(in)
	if err != nil {
		return err
	}
	for _, w := range workloads {
		p.record.SetWorkload(w)
	}
	if err := p.store.SaveRecord(ctx, p.record); err != nil {
		return err
	}
	for _, n := range notices {
		p.event(n.kind, n.reason, n.message)
	}
	for i := range p.facts.Shards {
		p.noteRecord(&p.facts.Shards[i], p.facts.Shards[i].Record.Name)
	}

	report, err := p.engine.Apply(ctx, p.hcp, plan)
	for _, change := range report.Changes {
		ctrl.LoggerFrom(ctx).Info(change.String())
	}
	p.facts.Components = report.Components
	if err != nil || p.record.Completed || !p.facts.Complete() {
		return err
	}
	p.record.Completed = true
	return p.store.SaveRecord(ctx, p.record)
}

// lastGoodTemplates loads the template to go back to, for each workload whose wanted one was rejected.
func (p *pass) lastGoodTemplates(ctx context.Context) (map[string]*corev1.PodTemplateSpec, error) {
	templates := map[string]*corev1.PodTemplateSpec{}
	for i := range p.record.Workloads {
		w := &p.record.Workloads[i]
		if w.Rejected == "" {
			continue
		}
		var revision appsv1.ControllerRevision
		err := p.env.Live.Get(ctx, client.ObjectKey{Namespace: p.hcp.Namespace, Name: w.LastGood}, &revision)
		if apierrors.IsNotFound(err) {
			w.LastGood, w.LastGoodHash, w.Rejected = "", "", "" // it went with its StatefulSet
			continue
		}
		var set appsv1.StatefulSet // a revision holds a patch that has the template in its usual place
		if err == nil {
			err = json.Unmarshal(revision.Data.Raw, &set)
		}
		if err != nil {
			return nil, fmt.Errorf("ControllerRevision %s: %w", w.LastGood, err)
		}
		templates[w.Name] = &set.Spec.Template
	}
	return templates, nil
}
