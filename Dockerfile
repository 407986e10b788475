# Targets: "minimal" (the default) and "shell", for script probes and the shipped Jobs.
# The runtime images need a glibc no older than the Go image's, for nodefit-nvml and nodefit-cuda.
# "make release" replaces the stage "build" with a folder of programs that it has already built.
ARG GO_IMAGE=docker.io/library/golang:1.26-bookworm
ARG BASE_IMAGE=gcr.io/distroless/base-nossl-debian12
ARG SHELL_IMAGE=docker.io/library/debian:bookworm-slim

FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
ARG BUILDARCH
ARG TARGETARCH
RUN if [ "$TARGETARCH" != "$BUILDARCH" ]; then \
      apt-get update && apt-get install -y --no-install-recommends "crossbuild-essential-$TARGETARCH"; \
    fi
WORKDIR /src
COPY . .
ARG VERSION=devel
ARG GOFLAGS=-trimpath
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    deploy/build.sh "$VERSION" "$TARGETARCH" /out nodefit nodefit-nvml nodefit-cuda nodefit-controller

FROM ${SHELL_IMAGE} AS shell
COPY --from=build /out/ /usr/local/bin/
COPY LICENSE /usr/share/doc/nodefit/
ENTRYPOINT ["/usr/local/bin/nodefit"]

FROM ${BASE_IMAGE} AS minimal
COPY --from=build /out/ /usr/local/bin/
COPY LICENSE /usr/share/doc/nodefit/
ENTRYPOINT ["/usr/local/bin/nodefit"]
