# From the root of the checkout:
#
#   docker build -f deploy/Dockerfile -t flotilla .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /out/flotilla ./cmd/flotilla
RUN mkdir -p /out/state/flotilla && chmod 644 deploy/docker/flotilla.yaml

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/flotilla /usr/local/bin/flotilla
# A new volume takes the owner of this directory.
COPY --from=build --chown=65532:65532 /out/state/ /var/lib/
COPY --from=build /src/deploy/docker/flotilla.yaml /etc/flotilla/flotilla.yaml
COPY LICENSE /

# The defaults are in a file because variables would override a file that is mounted in.
ENV PATH=/usr/local/bin FLOTILLA_CONFIG=/etc/flotilla/flotilla.yaml
USER 65532:65532
WORKDIR /var/lib/flotilla
VOLUME /var/lib/flotilla
EXPOSE 4222 5672 9090 9324 6222 6222/udp

# With TLS, set FLOTILLA_CA_FILE, and FLOTILLA_SERVER to a name that the certificate covers.
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m CMD ["flotilla", "ready", "--timeout", "4s"]
ENTRYPOINT ["flotilla"]
CMD ["serve"]
