# Only its `config` command is used, which needs no Docker engine. Debian's version is too old.
if command -v micromamba >/dev/null; then
    once compose 5 micromamba create --quiet --yes --prefix "$TOOLS/compose" \
        --override-channels --channel conda-forge 'docker-compose=5'
else
    echo "Skipped: it comes from conda-forge, and micromamba is not installed."
fi
