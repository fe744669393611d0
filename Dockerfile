# The static binary alone, for --engine kubernetes. PACKAGE may be a job of your own.
FROM golang:1.27 AS build
ARG PACKAGE=./cmd/hbmr
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -pgo=cmd/hbmr/cpu.pgo -ldflags=-funcalign=64 -o /image/hbmr "$PACKAGE" && mkdir -m 1777 /image/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /image/ /
USER 65532:65532
ENTRYPOINT ["/hbmr"]
