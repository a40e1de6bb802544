# The image of `--sandbox docker`. One of your own needs bash and Python 3.9 or later.
FROM debian:bookworm-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        build-essential ca-certificates curl git jq nodejs npm procps \
        python-is-python3 python3-dev python3-pip python3-venv ripgrep \
    && rm -rf /var/lib/apt/lists/*
