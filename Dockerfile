FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock build.rs ./
COPY crates crates
COPY migrations migrations
COPY src src
RUN cargo build --profile dist --locked && mkdir /data

# glibc and root certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/dist/dalsegno /usr/local/bin/dalsegno
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
WORKDIR /data
VOLUME /data
ENV DALSEGNO_LISTEN=0.0.0.0:8080
# Local models are downloaded once, into the volume.
ENV XDG_CACHE_HOME=/data/cache
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/dalsegno"]
CMD ["serve"]
