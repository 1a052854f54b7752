// Package backuppods declares the pods that take a backup, that store changes and that read a restore's source.
package backuppods

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/shardplane/shardplane/api/v1alpha1"
	"github.com/shardplane/shardplane/assets"
	"github.com/shardplane/shardplane/control-plane-operator/internal/components/pod"
	"github.com/shardplane/shardplane/control-plane-operator/internal/podcmd/seeds"
	"github.com/shardplane/shardplane/internal/backup/location"
	"github.com/shardplane/shardplane/internal/credentials"
	"github.com/shardplane/shardplane/internal/plane"
	"github.com/shardplane/shardplane/internal/plane/record"
	"github.com/shardplane/shardplane/support/component"
)

const (
	// BackupName is that component's name, and the app label of its pod. It agrees with assets/etcd.
	BackupName = "shardplane-backup"
	// AccountName is the component that has the account of those pods.
	AccountName = BackupName + "-account"
	// RecorderName is the Deployment of continuous backup, and the IDLabel of its pod.
	RecorderName = "shardplane-recorder"
	// IDLabel gives a pod the record's ID of its backup or restore.
	IDLabel = "shardplane.io/errand"
)

type values struct {
	Name, Namespace, Plane string
	Command, ID, Job       string
	OperatorNamespace      string
	Restores, Records      bool
	Claim, ClaimPath       string
	AccountAnnotations     map[string]string
	Pod                    pod.Values
	Args                   []string
	// These are all that the pod may read.
	ConfigMaps, Secrets, Leases []string
}

func valuesFor(p *plane.Plane, fleet pod.Fleet, name, command, id, url string) values {
	v := values{
		Name: name, Namespace: p.Namespace, Plane: p.Name, Command: command, ID: id, ClaimPath: location.VolumeMount,
		AccountAnnotations: p.Spec.Backups.ServiceAccountAnnotations,
		Pod:                pod.New(p, "", nil), ConfigMaps: []string{record.ConfigMapName},
		Args: []string{"--namespace=" + p.Namespace, "--plane=" + p.Name, "--id=" + id},
	}
	v.Pod.ToolsImage = cmp.Or(p.Spec.Images.Shardplane, fleet.ToolsImage)
	if l, err := location.Parse(url); err == nil { // else the pod says what is wrong with it
		v.Claim = l.Claim()
	}
	return v
}

func (v *values) mayRead(items ...credentials.Item) {
	for _, item := range items {
		names := &v.Secrets
		if item.Public {
			names = &v.ConfigMaps
		}
		if item.Name != "" && !slices.Contains(*names, item.Name) {
			*names = append(*names, item.Name)
		}
	}
}

// Backup declares the Job of a plane whose record orders a backup.
func Backup(p *plane.Plane, fleet pod.Fleet, defaults *component.PodDefaults) (*component.Component, error) {
	run := p.Record.Backups.Running
	v := valuesFor(p, fleet, BackupName, "backup", run.ID, run.Settings.To)
	// A Job's template cannot change, so one that would have to is another Job.
	template, err := json.Marshal([]any{v.ID, v.Pod, defaults, p.Spec.Components.Backup})
	v.Job = fmt.Sprintf("%s-%.4x", BackupName, sha256.Sum256(template))
	return component.New(BackupName, assets.Backup, v).OnlyIf(false, "rbac.yaml", "recorder.yaml", "restore.yaml").After(AccountName), err
}

// Recorder declares the pod of continuous backup. To etcd and to a cloud it is a backup's pod.
func Recorder(p *plane.Plane, fleet pod.Fleet) (*component.Component, error) {
	v := valuesFor(p, fleet, BackupName, "record", RecorderName, p.Spec.Backups.To)
	settings, err := json.Marshal(p.Spec.Backups)
	// Kubelet would expand what looks like a variable.
	v.Records, v.OperatorNamespace, v.Args = true, fleet.Namespace, append(v.Args, "--settings="+strings.ReplaceAll(string(settings), "$", `\u0024`))
	return component.New(RecorderName, assets.Backup, v).OnlyIf(false, "job.yaml", "rbac.yaml", "restore.yaml").After(AccountName), err
}

// Account declares what those two may read.
func Account(p *plane.Plane) *component.Component {
	v := valuesFor(p, pod.Fleet{}, BackupName, "", "", "")
	v.mayRead(credentials.Carried()...)
	if run := p.Record.Backups.Running; run != nil {
		v.mayRead(credentials.Item{Name: run.Settings.SecretName})
	}
	if p.Spec.Backups.Continuous != nil {
		v.mayRead(credentials.Item{Name: p.Spec.Backups.SecretName})
	}
	for _, s := range p.Shards {
		v.mayRead(credentials.RootItems(s)...)
		v.Leases = append(v.Leases, s.Names().Lease)
	}
	return component.New(AccountName, assets.Backup, v).OnlyIf(false, "job.yaml", "recorder.yaml", "restore.yaml")
}

// NeedsRestore reports whether any member may yet ask for a seed.
func NeedsRestore(rec *record.Record) bool {
	return rec.Restore != nil && (rec.Move == nil || rec.Move.In(v1alpha1.MovePreparing))
}

// Restore declares the pod of a plane that NeedsRestore.
func Restore(p *plane.Plane, fleet pod.Fleet) *component.Component {
	r := p.Record.Restore
	v := valuesFor(p, fleet, seeds.Name, "restore", r.ID, r.Source.From)
	v.Restores = true
	v.mayRead(append(credentials.SeedItems(p.Shards[0]), credentials.Item{Name: r.Source.SecretName}, credentials.Item{Name: r.Source.IdentitySecretName})...)
	if r.InPlace() {
		v.mayRead(credentials.SigningKey()) // to tell a backup of another plane
	} else if former := p.Spec.Encryption.FormerConfiguration; former != nil {
		v.mayRead(credentials.Item{Name: former.Name}) // to see that it opens a snapshot's Secrets
	}
	return component.New(seeds.Name, assets.Backup, v).OnlyIf(false, "job.yaml", "recorder.yaml")
}
