FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=postgres,parquet
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
# The versions are pyproject.toml's.
# hadolint ignore=DL3013
RUN python -m venv /opt/tracejudge \
    && /opt/tracejudge/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.11-slim-bookworm
RUN groupadd --gid 10001 tracejudge \
    && useradd --uid 10001 --gid 10001 --no-log-init --create-home tracejudge \
    && install -d -o 10001 -g 10001 -m 700 /data /models /backups
COPY --from=build /opt/tracejudge /opt/tracejudge
# A worker listens on the server's port, so that one health check serves both.
ENV PATH=/opt/tracejudge/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HF_HOME=/models/downloads \
    TRACEJUDGE_LOCAL_CACHE_DIR=/models \
    TRACEJUDGE_DATA_DIR=/data \
    TRACEJUDGE_HOST=0.0.0.0 \
    TRACEJUDGE_WORKER_PORT=8484
USER 10001:10001
WORKDIR /data
VOLUME ["/data", "/models"]
EXPOSE 8484
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-I", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8484); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tracejudge"]
CMD ["serve", "--quiet"]
