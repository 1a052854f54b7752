package local_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardplane/shardplane/internal/apiserver/kubeflags"
	"github.com/shardplane/shardplane/internal/testutil/testenv"
	"github.com/shardplane/shardplane/internal/testutil/testenv/deaths"
	"github.com/shardplane/shardplane/test/internal/tenant"
)

const (
	// senders outnumber the apiserver's 600 seats.
	senders = 700
	rounds  = 25
	// starved is far above any answer on a busy machine, and below the 34 seconds for which a
	// request to a lost shard keeps its seat.
	starved = 20 * time.Second
)

// get returns the status and the body with which the apiserver answers an administrator.
func (p *plane) get(path string) (code int, body string) {
	p.t.Helper()
	client, err := rest.HTTPClientFor(p.config())
	p.Expect(err).NotTo(HaveOccurred())
	request, err := http.NewRequestWithContext(p.ctx(), http.MethodGet, p.config().Host+path, nil)
	p.Expect(err).NotTo(HaveOccurred())
	response, err := client.Do(request)
	p.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	p.Expect(err).NotTo(HaveOccurred())
	return response.StatusCode, string(data)
}

func (p *plane) code(path string) int {
	code, _ := p.get(path)
	return code
}

// checksShards is false for an apiserver that probes only the default shard. It passes over names that it does not know.
func checksShards(version string) bool { return utilversion.MustParseSemantic(version).Minor() >= 34 }

func TestAStormOnALostEventsShardHurtsNoOtherKind(t *testing.T) {
	plainProbe := http.StatusOK
	if checksShards(testenv.Version()) {
		plainProbe = http.StatusInternalServerError
	}
	for name, dies := range map[string]bool{"frozen": false, "dead": true} {
		t.Run(name, func(t *testing.T) {
			p := newPlane(t)
			p.up()
			account, err := tenant.New(p.ctx(), p.config(), "noisy")
			p.Expect(err).NotTo(HaveOccurred())
			resolved, pids := p.layout().Plane, p.pids()

			// The supervisor would bring a dead member back.
			p.freeze(pids["supervisor"], pids["etcd-events-0"])
			defer p.signal(pids["supervisor"], syscall.SIGCONT)
			if dies {
				p.signal(pids["etcd-events-0"], syscall.SIGKILL)
			}
			p.Eventually(p.code).WithArguments("/readyz").Should(Equal(plainProbe))
			storm, err := account.Storm(t.Context(), senders, tenant.Events)
			p.Expect(err).NotTo(HaveOccurred())
			defer storm.Stop()
			p.Eventually(p.requestsSeen).Should(BeNumerically(">=", senders))

			for i := range rounds {
				p.use(account, "configmaps", configMap(fmt.Sprint("round-", i)))
				p.use(account, "secrets", emptySecret(fmt.Sprint("round-", i)))
				for _, path := range []string{kubeflags.ReadyPath(resolved), kubeflags.LivePath(resolved)} {
					code, body := p.get(path)
					p.Expect(code).To(Equal(http.StatusOK), "%s: %s", path, body)
				}
			}
			p.Expect(p.code("/readyz")).To(Equal(plainProbe))
			p.Expect(p.text()).To(HavePrefix("demo: Degraded, still serving. shard events: etcd-events-0 "))
			p.Expect(storm.InFlight.Load()).To(BeNumerically(">", 600), "the storm must have lasted")
			p.Expect(storm.Stored.Load()).To(BeZero(), "the shard must have stayed away")

			storm.Stop()
			if !dies {
				p.signal(pids["etcd-events-0"], syscall.SIGCONT)
			}
			p.signal(pids["supervisor"], syscall.SIGCONT)
			p.Eventually(func() error {
				_, err := account.Client.CoreV1().Events(namespace).Create(p.ctx(), tenant.Event("back"), metav1.CreateOptions{})
				return err
			}).Should(Succeed())
		})
	}
}

var flowCounter = regexp.MustCompile(`(?m)^apiserver_flowcontrol_(?:current_executing_requests|current_inqueue_requests|rejected_requests_total)\{.*\} (\d+)$`)

// requestsSeen counts the requests that the apiserver holds or has turned away, at whatever level.
func (p *plane) requestsSeen() (total int) {
	_, metrics := p.get("/metrics")
	for _, match := range flowCounter.FindAllStringSubmatch(metrics, -1) {
		n, _ := strconv.Atoi(match[1])
		total += n
	}
	return total
}

func emptySecret(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// use creates, gets, lists and deletes an object of the core group.
func (p *plane) use(account *tenant.Account, resource string, object client.Object) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), starved)
	defer cancel()
	// Without retries, so that a refusal is not hidden by a later success.
	api, name := account.Client.CoreV1().RESTClient(), object.GetName()
	for _, request := range []*rest.Request{api.Post().Body(object), api.Get().Name(name), api.Get(), api.Delete().Name(name)} {
		p.Expect(request.Namespace(namespace).Resource(resource).MaxRetries(0).Do(ctx).Error()).To(Succeed(), "%s %s", resource, name)
	}
}

func TestAStormOnAnyFrozenShardHurtsNoOtherKind(t *testing.T) {
	p := newPlane(t)
	p.wantShards(shardOf("maps", "", "configmaps"), shardOf("pods", "", "pods"),
		"{name: leases, replicas: 1, resources: [{apiGroup: coordination.k8s.io, resource: leases}]}")
	p.up()
	noisy, err := tenant.New(p.ctx(), p.config(), "noisy")
	p.Expect(err).NotTo(HaveOccurred())
	quiet, err := tenant.New(p.ctx(), p.config(), "quiet")
	p.Expect(err).NotTo(HaveOccurred())
	pids := p.pids()
	p.deaths.Allow(deaths.LostLeases)

	for shard, kind := range map[string]tenant.Kind{"maps": tenant.ConfigMaps, "pods": tenant.Pods, "leases": tenant.Leases} {
		t.Log("shard", shard, "is frozen")
		member, before := pids["etcd-"+shard+"-0"], p.requestsSeen()
		p.freeze(member)
		storm, err := noisy.Storm(t.Context(), senders, kind)
		p.Expect(err).NotTo(HaveOccurred())
		p.Eventually(p.requestsSeen).Should(BeNumerically(">=", before+senders))
		for i := range rounds {
			p.use(noisy, "secrets", emptySecret(fmt.Sprint("noisy-", i)))
			p.use(quiet, "secrets", emptySecret(fmt.Sprint("quiet-", i)))
		}
		p.Expect(storm.InFlight.Load()).To(BeNumerically(">", 600), "the storm must have lasted")
		p.Expect(storm.Stored.Load()).To(BeZero(), "the shard must have stayed away")
		storm.Stop()
		p.signal(member, syscall.SIGCONT)
		p.Eventually(kind).WithArguments(p.ctx(), noisy.Client).Should(Succeed())
	}

	t.Log("a kind that returns takes its levels with it")
	p.wantShards(shardOf("maps", "", "configmaps"), "{name: leases, replicas: 1, resources: [{apiGroup: coordination.k8s.io, resource: leases}]}")
	p.up()
	p.Eventually(func() string {
		_, levels := p.get("/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations")
		return levels
	}).Should(And(ContainSubstring("shardplane-maps."), Not(ContainSubstring("shardplane-pods."))))
}

var etcdCheck = regexp.MustCompile(`(?m)^\[\+\](etcd\S*) ok$`)

func TestProbesExcludeExactlyTheShardsChecks(t *testing.T) {
	for _, version := range testenv.Versions() {
		t.Run(version, func(t *testing.T) {
			p := newPlane(t)
			p.edit(testenv.Version(), version)
			// A shard with two kinds is one check, not two.
			p.addToEventsShard("podtemplates")
			p.up()
			p.Expect(p.api().ServerVersion()).To(HaveField("GitVersion", version))
			resolved := p.layout().Plane
			checks := func(path string) (names []string) {
				code, body := p.get(path)
				p.Expect(code).To(Equal(http.StatusOK), body)
				for _, match := range etcdCheck.FindAllStringSubmatch(body, -1) {
					names = append(names, match[1])
				}
				return names
			}

			for probe, kept := range map[string][]string{kubeflags.ReadyPath(resolved): {"etcd", "etcd-readiness"}, kubeflags.LivePath(resolved): nil} {
				u, err := url.Parse(probe)
				p.Expect(err).NotTo(HaveOccurred())
				p.Expect(checks(probe + "&verbose")).To(ConsistOf(kept))
				named := slices.DeleteFunc(append(u.Query()["exclude"], kept...), func(name string) bool {
					return !checksShards(version) && strings.HasPrefix(name, "etcd-override-")
				})
				p.Expect(checks(u.Path + "?verbose")).To(ConsistOf(named))
			}
		})
	}
}
