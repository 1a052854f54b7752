# `make image` gives the same layout without Docker.
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26.8 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
ARG IMAGE=ghcr.io/shardplane/shardplane:${VERSION}
RUN GOARCH="$TARGETARCH" GOFLAGS=-trimpath make build VERSION="$VERSION" IMAGE="$IMAGE" \
 && install -D -t /image/usr/local/bin bin/control-plane-operator bin/etcd-defrag bin/etcd-router \
 && install -d -m 1777 /image/tmp

FROM scratch
COPY --from=build /image/ /
ENV PATH=/usr/local/bin:/usr/bin:/bin
USER 65532:65532
ENTRYPOINT ["control-plane-operator"]
