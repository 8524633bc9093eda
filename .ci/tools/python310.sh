# The oldest Python that the client supports, for `make test-lowest`.
export CLIENT_PYTHON=$tools/python310/bin/python
if [ ! -x "$CLIENT_PYTHON" ]; then
    micromamba create --yes --quiet --prefix "$tools/python310" \
        --override-channels --channel conda-forge python=3.10
fi
