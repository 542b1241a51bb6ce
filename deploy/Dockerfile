# From the repository's root: docker build -f deploy/Dockerfile -t toolgate .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make build VERSION="$VERSION"

FROM alpine:3
RUN adduser -D -u 10001 toolgate && install -d -o toolgate -m 0700 /var/lib/toolgate
COPY --from=build /src/bin/toolgate /usr/local/bin/toolgate
USER 10001
ENV TOOLGATE_DATA=/var/lib/toolgate TOOLGATE_HTTP=0.0.0.0:7420 TOOLGATE_GRPC=0.0.0.0:7421
# Without --store the keys live here, so give it a named volume.
VOLUME /var/lib/toolgate
# A toolgate.yaml that is mounted here is found.
WORKDIR /etc/toolgate
EXPOSE 7420 7421
HEALTHCHECK --interval=10s --timeout=5s CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:7420/readyz"]
ENTRYPOINT ["toolgate"]
CMD ["serve"]
