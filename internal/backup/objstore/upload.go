package objstore

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	partSize     = 8 << 20
	maxParts     = 10000 // S3's limit
	abortTimeout = 5 * time.Second
)

// Each request carries an MD5, which a bucket with Object Lock demands, so no second hash is needed.
var putOptions = minio.PutObjectOptions{ContentType: "application/octet-stream", DisableContentSha256: true}

// Put drives the upload itself: the library's own takes a source that ends in io.ErrUnexpectedEOF
// for a complete one, and cannot abort once ctx has ended.
func (b *bucket) Put(ctx context.Context, name string, from io.Reader) error {
	if err := checkName(name); err != nil {
		return err
	}
	ctx, release := operation(ctx)
	defer release()
	err := b.put(ctx, b.key(name), from)
	// SeaweedFS refuses a write to a missing bucket as a denied attempt to make it.
	if refusal, ok := err.(classified); ok && errors.Is(refusal, fs.ErrPermission) { //nolint:errorlint // one that from wraps is not ours
		if exists, headErr := b.client.BucketExists(ctx, b.at.Name); headErr == nil && !exists {
			err = b.errNoBucket()
		}
	}
	return failure("write", b.at, name, err)
}

func (b *bucket) put(ctx context.Context, key string, from io.Reader) error {
	buffer := make([]byte, partSize)
	n, ended, err := fill(ctx, buffer, from)
	if err != nil {
		return err
	}
	if ended {
		_, err := b.client.PutObject(ctx, b.at.Name, key, bytes.NewReader(buffer[:n]), int64(n), digest(buffer[:n]), "", putOptions)
		return b.explain(ctx, err)
	}

	id, err := b.client.NewMultipartUpload(ctx, b.at.Name, key, putOptions)
	if err != nil {
		return b.explain(ctx, err)
	}
	if err := b.putParts(ctx, key, id, buffer, from); err != nil {
		// Parts that are left behind appear in no listing, yet are paid for.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_ = b.client.AbortMultipartUpload(ctx, b.at.Name, key, id)
		return err
	}
	return nil
}

// putParts sends the full buffer and then the rest of from, and completes the upload.
func (b *bucket) putParts(ctx context.Context, key, id string, buffer []byte, from io.Reader) error {
	var parts []minio.CompletePart
	for n, ended := len(buffer), false; n > 0; {
		if len(parts) == maxParts {
			return fmt.Errorf("an object cannot be larger than %d GiB", maxParts*partSize>>30)
		}
		number := len(parts) + 1
		part, err := b.client.PutObjectPart(ctx, b.at.Name, key, id, number, bytes.NewReader(buffer[:n]), int64(n),
			minio.PutObjectPartOptions{Md5Base64: digest(buffer[:n]), DisableContentSha256: true})
		if err != nil {
			return b.explain(ctx, err)
		}
		parts = append(parts, minio.CompletePart{PartNumber: number, ETag: part.ETag})
		if ended {
			break
		}
		if n, ended, err = fill(ctx, buffer, from); err != nil {
			return err
		}
	}
	_, err := b.client.CompleteMultipartUpload(ctx, b.at.Name, key, id, parts, putOptions)
	return b.explain(ctx, err)
}

func digest(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}
