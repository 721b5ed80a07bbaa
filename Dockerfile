FROM python:3.14-slim

# KubeRay's probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN pip install --no-cache-dir "/source[ray]" "ray[default]" && rm -rf /source

RUN useradd --create-home tagger
USER tagger
WORKDIR /home/tagger
# The demo compiles most of the loops, so that containers need not.
RUN MKLVISION_CACHE=demo/cache MKLVISION_DATA=demo/data mklvision demo -o demo && rm -rf demo

ENV RAY_USAGE_STATS_ENABLED=0
CMD ["mklvision", "--help"]
