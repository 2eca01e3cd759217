# Any base with Python 3.11 or later and its venv module will do.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml requirements.txt README.md ./
COPY streamal streamal
# Behind a mirror, pass its settings with --secret id=pip,src=pip.conf, and its certificate with
# --secret id=ca,src=FILE. Neither stays in a layer.
RUN --mount=type=secret,id=pip,target=/etc/pip.conf --mount=type=secret,id=ca \
    if [ -s /run/secrets/ca ]; then export PIP_CERT=/run/secrets/ca; fi \
    && python3 -m venv /opt/streamal \
    && /opt/streamal/bin/pip install --no-cache-dir --constraint requirements.txt ".[avro,text]"

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="streamal" \
      org.opencontainers.image.description="Active learning on Kafka"
COPY --from=build /opt/streamal /opt/streamal
# Only a downloaded text model is ever written, under /tmp, so the root can be read-only.
ENV PATH=/opt/streamal/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    PYTHONDONTWRITEBYTECODE=1 \
    HOME=/tmp \
    STREAMAL_METRICS_HOST=0.0.0.0
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 9480
ENTRYPOINT ["streamal"]
CMD ["run"]
