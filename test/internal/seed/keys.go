package seed

import (
	"context"
	"crypto/sha3"

	"google.golang.org/grpc"
)

// Keys is a set of keys that no apiserver reads, so that only etcd bears their weight.
type Keys struct {
	// Size is the bytes of each value.
	Count, Size int
}

// Write stores the set.
func (k Keys) Write(ctx context.Context, etcd *grpc.ClientConn) error {
	return putAll(ctx, etcd, k.Count, k.Size, func(i int) (string, []byte, error) {
		key := "ballast/" + name(i)
		return key, sha3.SumSHAKE128([]byte(key), k.Size), nil
	})
}
