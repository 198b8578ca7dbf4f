# The server and the command line. An agent belongs on its host, and not in a container.
ARG BUILDER=rust:1.95-bookworm
ARG BASE=debian:bookworm-slim

FROM $BUILDER AS build
ARG FEATURES=""
WORKDIR /source
COPY . .
RUN cargo build --release --locked -p noderepo --features "$FEATURES"

FROM $BASE
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/noderepo /usr/bin/
RUN useradd --system --uid 4080 noderepo && install -d -m 700 -o noderepo /var/lib/noderepo
USER noderepo
VOLUME /var/lib/noderepo
EXPOSE 4080
ENTRYPOINT ["noderepo"]
CMD ["serve", "--config", "/etc/noderepo/zone.toml", "--data", "/var/lib/noderepo"]
