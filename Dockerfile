FROM rust:1.95-trixie AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock build.rs ./
COPY crates crates
COPY migrations migrations
COPY src src
RUN cargo build --profile dist --locked && mkdir /data /models

# glibc and root certificates, and no shell.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /source/target/dist/dalsegno /usr/local/bin/dalsegno
COPY --from=build --chown=65532:65532 /data /data
COPY --from=build --chown=65532:65532 /models /models
USER 65532:65532
WORKDIR /data
VOLUME /data /models
ENV DALSEGNO_LISTEN=0.0.0.0:8080
# Models have a volume of their own, which nodes can share and a backup can leave out.
ENV XDG_CACHE_HOME=/models
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["/usr/local/bin/dalsegno", "ready"]
ENTRYPOINT ["/usr/local/bin/dalsegno"]
CMD ["serve"]
