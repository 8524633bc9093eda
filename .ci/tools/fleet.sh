# PostgreSQL, PgBouncer and HAProxy run the fleet's tests, which start their own.
# Helm checks the chart.
export PATH=$PATH:/usr/sbin:$tools/helm/bin
packages=()
compgen -G '/usr/lib/postgresql/*/bin/postgres' > /dev/null || packages+=(postgresql)
command -v haproxy > /dev/null || packages+=(haproxy)
command -v pgbouncer > /dev/null || packages+=(pgbouncer)
if [ ${#packages[@]} -gt 0 ]; then
    (
        # Debian starts a service when it installs one, unless this file forbids that.
        policy=/usr/sbin/policy-rc.d
        if [ ! -e $policy ]; then
            trap 'rm $policy' EXIT
            printf '#!/bin/sh\nexit 101\n' > $policy
            chmod +x $policy
        fi
        DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${packages[@]}"
    )
fi
if [ ! -x "$tools/helm/bin/helm" ]; then
    micromamba create --yes --quiet --prefix "$tools/helm" \
        --override-channels --channel conda-forge kubernetes-helm
fi
