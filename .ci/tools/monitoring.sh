# Prometheus and Compose check the deployment. They are only unpacked, so that no service starts.
export PATH=$tools/prometheus/usr/bin:$tools/compose/bin:$PATH
if [ ! -x "$tools/prometheus/usr/bin/promtool" ]; then
    (cd "$tools" && apt-get download prometheus && dpkg-deb --extract prometheus_*.deb prometheus)
fi
if [ ! -x "$tools/compose/bin/docker-compose" ]; then
    micromamba create --yes --quiet --prefix "$tools/compose" \
        --override-channels --channel conda-forge docker-compose
fi
