package router

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/api/apitesting"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	suite "k8s.io/apiserver/pkg/storage/testing"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/apiserver/pkg/util/feature"
	gates "k8s.io/component-base/featuregate/testing"
	"k8s.io/utils/clock"

	"github.com/shardplane/shardplane/internal/router"
	"github.com/shardplane/shardplane/support/shard"
)

var (
	exampleCodec = func() runtime.Codec {
		scheme := runtime.NewScheme()
		metav1.AddToGroupVersion(scheme, metav1.SchemeGroupVersion)
		utilruntime.Must(errors.Join(example.AddToScheme(scheme), examplev1.AddToScheme(scheme)))
		return apitesting.TestCodec(serializer.NewCodecFactory(scheme), examplev1.SchemeGroupVersion)
	}()
	examplePods = schema.GroupResource{Resource: "pods"}
)

// store is kube-apiserver's own storage of one kind, on the router.
type store struct {
	storage.Interface
	*rig
	home     *member
	lists    *suite.KubernetesRecorder
	envelope *envelope
}

// envelope is a transformer that the suite can replace, or have fail.
type envelope struct {
	now     atomic.Pointer[value.Transformer]
	failing atomic.Bool
}

var errTorn = errors.New("bits flipped")

func (e *envelope) TransformFromStorage(ctx context.Context, data []byte, of value.Context) ([]byte, bool, error) {
	if e.failing.Load() {
		return nil, false, errTorn
	}
	return (*e.now.Load()).TransformFromStorage(ctx, data, of)
}

func (e *envelope) TransformToStorage(ctx context.Context, data []byte, of value.Context) ([]byte, error) {
	return (*e.now.Load()).TransformToStorage(ctx, data, of)
}

func plainEnvelope() *suite.PrefixTransformer {
	return suite.NewPrefixTransformer([]byte("test!"), false)
}

func (s *store) UpdateTransformer(change suite.TransformerModifier) (undo func()) {
	former := s.envelope.now.Load()
	s.envelope.now.Store(new(change(*former)))
	return func() { s.envelope.now.Store(former) }
}

func (s *store) UpdatePrefixTransformer(change suite.PrefixTransformerModifier) (undo func()) {
	return s.UpdateTransformer(func(value.Transformer) value.Transformer { return change(plainEnvelope()) })
}

func newStore(t *testing.T, apart bool) *store {
	s := &store{rig: emptyRig(t), envelope: &envelope{}}
	s.main, s.home = newMember(t, shard.Default, nil), newMember(t, "apart", []string{map[bool]string{true: "pods", false: "nodes"}[apart]})
	s.start(router.Config{KeyPrefix: "/", Shards: []router.Shard{s.main.shard, s.home.shard}}) // the suite expects no prefix
	s.envelope.now.Store(new(value.Transformer(plainEnvelope())))
	other := s.main
	if !apart {
		s.home, other = other, s.home
	}
	// So that a revision of the wrong shard would show.
	for range 30 {
		s.Expect(other.Put(s.ctx, "elsewhere", "")).Error().NotTo(HaveOccurred())
	}
	s.lists = suite.NewKubernetesRecorder(s.api.Kubernetes)
	s.api.KV, s.api.Kubernetes = suite.NewKVRecorder(s.api.KV, s.lists), s.lists
	compactor := etcd3.NewCompactor(s.api.Client, 0, clock.RealClock{}, nil)
	t.Cleanup(compactor.Stop)
	inner, err := etcd3.New(s.api, compactor, exampleCodec,
		func() runtime.Object { return &example.Pod{} }, func() runtime.Object { return &example.PodList{} },
		"", "/pods/", examplePods, s.envelope, etcd3.LeaseManagerConfig{ReuseDurationSeconds: 1, MaxObjectCount: 1000},
		etcd3.NewDefaultDecoder(exampleCodec, storage.APIObjectVersioner{}), storage.APIObjectVersioner{})
	s.Expect(err).NotTo(HaveOccurred())
	s.Interface = inner
	t.Cleanup(func() {
		inner.Close()
		s.Expect(other.Get(context.Background(), "/", clientv3.WithPrefix())).To(HaveField("Kvs", BeEmpty()))
	})
	return s
}

func (s *store) stored(ctx context.Context, t *testing.T, key string) {
	NewWithT(t).Expect(s.home.Get(ctx, key)).To(HaveField("Kvs", HaveLen(1)))
}

func (s *store) advance(ctx context.Context, t *testing.T) int64 {
	done, err := s.home.Put(ctx, "elsewhere", "")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return done.Header.Revision
}

// compact goes through the router where kube-apiserver's would.
func (s *store) compact(ctx context.Context, t *testing.T, resourceVersion string) {
	g, client := NewWithT(t), s.home.Client
	revision, err := strconv.ParseInt(resourceVersion, 10, 64)
	g.Expect(err).NotTo(HaveOccurred())
	if s.home == s.main {
		client = s.api.Client
		defer func() { s.Eventually(s.CompactRevision).Should(Equal(revision)) }()
	}
	g.Expect(etcd3.Compact(ctx, client, 0, revision)).Error().NotTo(HaveOccurred())
}

func corruption(ctx context.Context) error {
	torn := &envelope{}
	torn.failing.Store(true)
	_, _, err := etcd3.WithCorruptObjErrorHandlingTransformer(torn).TransformFromStorage(ctx, nil, nil)
	return err
}

type upstreamTest func(context.Context, *testing.T, *store)

func plain(test func(context.Context, *testing.T, storage.Interface)) upstreamTest {
	return func(ctx context.Context, t *testing.T, s *store) { test(ctx, t, s) }
}

func transforming(test func(context.Context, *testing.T, suite.InterfaceWithPrefixTransformer)) upstreamTest {
	return func(ctx context.Context, t *testing.T, s *store) { test(ctx, t, s) }
}

func paging(test func(context.Context, *testing.T, storage.Interface, suite.CallsValidation)) upstreamTest {
	return func(ctx context.Context, t *testing.T, s *store) { test(ctx, t, s, nil) }
}

func compacting(test func(context.Context, *testing.T, storage.Interface, suite.Compaction)) upstreamTest {
	return func(ctx context.Context, t *testing.T, s *store) { test(ctx, t, s, s.compact) }
}

// upstreamTests are those that upstream runs on etcd with the default feature gates.
var upstreamTests = map[string]upstreamTest{
	"Create":                                    func(ctx context.Context, t *testing.T, s *store) { suite.RunTestCreate(ctx, t, s, s.stored) },
	"CreateWithTTL":                             plain(suite.RunTestCreateWithTTL),
	"CreateWithKeyExist":                        plain(suite.RunTestCreateWithKeyExist),
	"Get":                                       plain(suite.RunTestGet),
	"KeySchema":                                 plain(suite.RunTestKeySchema),
	"UnconditionalDelete":                       plain(suite.RunTestUnconditionalDelete),
	"ConditionalDelete":                         plain(suite.RunTestConditionalDelete),
	"DeleteWithSuggestion":                      plain(suite.RunTestDeleteWithSuggestion),
	"DeleteWithSuggestionAndConflict":           plain(suite.RunTestDeleteWithSuggestionAndConflict),
	"DeleteWithConflict":                        plain(suite.RunTestDeleteWithConflict),
	"DeleteWithSuggestionOfDeletedObject":       plain(suite.RunTestDeleteWithSuggestionOfDeletedObject),
	"ValidateDeletionWithSuggestion":            plain(suite.RunTestValidateDeletionWithSuggestion),
	"ValidateDeletionWithOnlySuggestionValid":   plain(suite.RunTestValidateDeletionWithOnlySuggestionValid),
	"PreconditionalDeleteWithSuggestion":        plain(suite.RunTestPreconditionalDeleteWithSuggestion),
	"PreconditionalDeleteWithOnlySuggestion":    plain(suite.RunTestPreconditionalDeleteWithOnlySuggestionPass),
	"GuaranteedUpdate":                          func(ctx context.Context, t *testing.T, s *store) { suite.RunTestGuaranteedUpdate(ctx, t, s, s.stored) },
	"GuaranteedUpdateWithTTL":                   plain(suite.RunTestGuaranteedUpdateWithTTL),
	"GuaranteedUpdateChecksStoredData":          transforming(suite.RunTestGuaranteedUpdateChecksStoredData),
	"GuaranteedUpdateWithConflict":              plain(suite.RunTestGuaranteedUpdateWithConflict),
	"GuaranteedUpdateWithSuggestionAndConflict": plain(suite.RunTestGuaranteedUpdateWithSuggestionAndConflict),
	"TransformationFailure":                     transforming(suite.RunTestTransformationFailure),

	"List": func(ctx context.Context, t *testing.T, s *store) {
		suite.RunTestList(ctx, t, s, s.compact, false, s.lists)
	},
	"ConsistentList": func(ctx context.Context, t *testing.T, s *store) {
		suite.RunTestConsistentList(ctx, t, s, s.advance, false, true, false)
	},
	"GetListNonRecursive": func(ctx context.Context, t *testing.T, s *store) {
		suite.RunTestGetListNonRecursive(ctx, t, s.advance, s)
	},
	"GetListRecursivePrefix": plain(suite.RunTestGetListRecursivePrefix),
	"GetListWithoutErrorAggregation": func(ctx context.Context, t *testing.T, s *store) {
		suite.RunTestGetListWithoutErrorAggregation(ctx, t, s, corruption(ctx))
	},
	"ListPaging":                   plain(suite.RunTestListPaging),
	"ListContinuation":             paging(suite.RunTestListContinuation),
	"ListPaginationRareObject":     paging(suite.RunTestListPaginationRareObject),
	"ListContinuationWithFilter":   paging(suite.RunTestListContinuationWithFilter),
	"ListInconsistentContinuation": compacting(suite.RunTestListInconsistentContinuation),
	"ListResourceVersionMatch":     transforming(suite.RunTestListResourceVersionMatch),
	"NamespaceScopedList":          plain(suite.RunTestNamespaceScopedList),
	"Stats": func(ctx context.Context, t *testing.T, s *store) {
		suite.RunTestStats(ctx, t, s, exampleCodec, s.envelope, false)
	},

	"Watch":                              plain(suite.RunTestWatch),
	"ClusterScopedWatch":                 plain(suite.RunTestClusterScopedWatch),
	"NamespaceScopedWatch":               plain(suite.RunTestNamespaceScopedWatch),
	"DeleteTriggerWatch":                 plain(suite.RunTestDeleteTriggerWatch),
	"WatchFromZero":                      compacting(suite.RunTestWatchFromZero),
	"WatchFromNonZero":                   plain(suite.RunTestWatchFromNonZero),
	"DelayedWatchDelivery":               plain(suite.RunTestDelayedWatchDelivery),
	"WatchError":                         transforming(suite.RunTestWatchError),
	"WatchErrorIsBlockingFurtherEvents":  transforming(suite.RunWatchErrorIsBlockingFurtherEvents),
	"WatchContextCancel":                 plain(suite.RunTestWatchContextCancel),
	"WatcherTimeout":                     plain(suite.RunTestWatcherTimeout),
	"WatchDeleteEventObjectHaveLatestRV": plain(suite.RunTestWatchDeleteEventObjectHaveLatestRV),
	"WatchInitializationSignal":          plain(suite.RunTestWatchInitializationSignal),
	"ProgressNotify": func(ctx context.Context, t *testing.T, s *store) {
		suite.RunOptionalTestProgressNotify(ctx, t, s, s.advance)
	},
	"WatchDispatchBookmarkEvents": func(ctx context.Context, t *testing.T, s *store) {
		suite.RunTestWatchDispatchBookmarkEvents(ctx, t, s, false)
	},
	"SendInitialEventsCompatibility":     plain(suite.RunSendInitialEventsBackwardCompatibility),
	"WatchSemantics":                     plain(suite.RunWatchSemantics),
	"WatchSemanticInitialEventsExtended": plain(suite.RunWatchSemanticInitialEventsExtended),
	"WatchListMatchSingle":               plain(suite.RunWatchListMatchSingle),
}

// unsafeDeletionTests need the feature gate of that name.
var unsafeDeletionTests = map[string]upstreamTest{
	"DeleteExpectedTransformError": func(ctx context.Context, t *testing.T, s *store) {
		suite.RunTestDeleteExpectedTransformOrDecodeError(ctx, t, s, s.envelope.failing.Store)
	},
	"DeleteWithConflictAndMissingExpectedError": func(ctx context.Context, t *testing.T, s *store) {
		suite.RunTestDeleteWithConflictAndMissingExpectedTransformOrDecodeError(ctx, t, s, s.envelope.failing.Store)
	},
	"DeleteWithSuggestionAndMissingExpectedError": func(ctx context.Context, t *testing.T, s *store) {
		suite.RunTestDeleteWithSuggestionAndMissingExpectedTransformOrDecodeError(ctx, t, s)
	},
	"GetListWithErrorAggregation": func(ctx context.Context, t *testing.T, s *store) {
		s.Interface = etcd3.NewStoreWithUnsafeCorruptObjectDeletion(s.Interface, examplePods)
		suite.RunTestGetListWithErrorAggregation(ctx, t, s, corruption(ctx))
	},
	"WatchWithUnsafeDelete": func(ctx context.Context, t *testing.T, s *store) {
		suite.RunTestWatchWithUnsafeDelete(ctx, t, s, corruption(ctx))
	},
}

// TestUpstreamsStorageSuite takes a kind in a shard of its own, with lists that are streamed, and then in
// the default shard, with lists that are paged. Its tests set feature gates, so they run one at a time.
func TestUpstreamsStorageSuite(t *testing.T) {
	run := func(name string, apart, unsafeDeletion bool, tests map[string]upstreamTest) {
		t.Run(name, func(t *testing.T) {
			gates.SetFeatureGatesDuringTest(t, feature.DefaultFeatureGate, gates.FeatureOverrides{
				features.EtcdRangeStream: apart, features.AllowUnsafeMalformedObjectDeletion: unsafeDeletion,
			})
			for name, test := range tests {
				t.Run(name, func(t *testing.T) {
					test(context.Background(), t, newStore(t, apart))
				})
			}
		})
	}
	run("apart", true, false, upstreamTests)
	run("default", false, false, upstreamTests)
	run("unsafe deletion", true, true, unsafeDeletionTests)
	// kube-apiserver follows the compaction of the default shard alone.
	run("compaction", false, false, map[string]upstreamTest{"CompactRevision": func(ctx context.Context, t *testing.T, s *store) {
		suite.RunTestCompactRevision(ctx, t, s, s.advance, s.compact)
	}})
}
