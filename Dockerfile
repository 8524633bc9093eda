# Any Linux image with glibc, useradd, and Python 3.11 or newer with venv.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
ENV PATH=/opt/oeelm/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
# The dependencies come first, so that a change of the code does not download them again.
COPY pyproject.toml constraints.txt docker/requirements.py ./
RUN python3 -m venv /opt/oeelm \
    && /opt/oeelm/bin/python requirements.py > requirements.txt \
    && /opt/oeelm/bin/python requirements.py fleet >> requirements.txt \
    && pip install --constraint constraints.txt --requirement requirements.txt
COPY README.md LICENSE ./
COPY client client
COPY service service
RUN pip install --no-deps .

FROM ${BASE_IMAGE} AS runtime
ENV PATH=/opt/oeelm/bin:$PATH NUMBA_CACHE_DIR=/var/cache/oeelm PYTHONUNBUFFERED=1
RUN useradd --uid 10001 --create-home oeelm \
    && install --directory --owner oeelm --group oeelm /data /var/cache/oeelm
COPY --from=build /opt/oeelm /opt/oeelm
ENTRYPOINT ["oeelm"]

# The simulated robot of the compose stack.
FROM runtime AS robot
WORKDIR /src
COPY pyproject.toml constraints.txt docker/requirements.py ./
RUN python requirements.py sim > requirements.txt \
    && pip install --no-cache-dir --constraint constraints.txt --requirement requirements.txt
USER 10001:10001
CMD ["demo"]

# The integration tests, for a stack that is running.
FROM robot AS test
USER root
RUN pip install --no-cache-dir --constraint constraints.txt pytest pyyaml
COPY conftest.py ./
COPY docker docker
COPY tests tests
USER 10001:10001
ENTRYPOINT ["pytest", "-p", "no:cacheprovider"]
CMD ["tests/integration"]

FROM runtime AS server
COPY docker/healthcheck.py /opt/oeelm/healthcheck.py
USER 10001:10001
# Numba keys its cache by CPU model. On another model the first start compiles again and adds to
# the cache, and Numba reads no cache that it cannot write, so any user may write there.
RUN python -c 'from oeelm.model import warm_up; warm_up()' && chmod -R a+rwX /var/cache/oeelm
ENV OEELM_HOST=0.0.0.0 OEELM_DATA_DIR=/data
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["python", "/opt/oeelm/healthcheck.py"]
CMD ["serve"]
