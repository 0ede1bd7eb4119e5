# The images: `serve` runs the mixer and the recall services, `proxy` runs HAProxy, `hadoop` runs
# HBase, its Thrift gateway and the build, and `databases` runs MariaDB and Redis. `postgresql` and
# `kafka` run those. What is slow to fetch comes before the source, so an edit rebuilds little.
# The light set-up's two come first, since Docker's classic builder makes every earlier stage too.

FROM debian:bookworm-slim AS python
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl python3 python3-venv tzdata \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home tinyrec \
 && python3 -m venv /opt/tinyrec
ENV PATH=/opt/tinyrec/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 LANG=C.UTF-8
COPY pyproject.toml constraints.txt /opt/tinyrec/
RUN cd /opt/tinyrec \
 && python -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
        < pyproject.toml > requirements.txt \
 && pip install --quiet --constraint constraints.txt --requirement requirements.txt

FROM python AS wheel
RUN pip install --quiet hatchling
COPY . /source
RUN pip wheel --quiet --no-deps --no-build-isolation --wheel-dir /wheel /source

FROM python AS serve
COPY --from=wheel /wheel /wheel
RUN pip install --quiet --no-deps /wheel/*.whl \
 && install -d -o tinyrec /home/tinyrec/tinyrec-data /home/tinyrec/copies /run/postgresql
COPY compose/start_mixer.py /opt/tinyrec/
USER 10001
WORKDIR /home/tinyrec
CMD ["tinyrec", "serve", "--host", "0.0.0.0"]

FROM debian:bookworm-slim AS postgresql
RUN apt-get update \
 && apt-get install -y --no-install-recommends postgresql-15 \
 && rm -rf /var/lib/apt/lists/* /var/lib/postgresql \
 && useradd --uid 10001 tinyrec \
 && install -d -o tinyrec /var/lib/postgresql
RUN install -d -o tinyrec -g root -m 755 /run/postgresql
COPY compose/postgresql /usr/local/bin/start-postgresql
USER 10001

FROM debian:bookworm-slim AS proxy
RUN apt-get update \
 && apt-get install -y --no-install-recommends curl haproxy \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 tinyrec
COPY compose/haproxy.cfg /etc/haproxy/tinyrec.cfg
COPY compose/proxy /usr/local/bin/start-proxy
USER 10001

FROM debian:bookworm-slim AS databases
RUN apt-get update \
 && apt-get install -y --no-install-recommends mariadb-server redis-server \
 && rm -rf /var/lib/apt/lists/* /var/lib/mysql \
 && useradd --uid 10001 tinyrec \
 && install -d -o tinyrec /var/lib/mysql
COPY compose/mariadb /usr/local/bin/start-mariadb
USER 10001

FROM debian:bookworm-slim AS java
RUN mkdir -p /usr/share/man/man1 \
 && apt-get update \
 && apt-get install -y --no-install-recommends openjdk-17-jre-headless \
 && rm -rf /var/lib/apt/lists/*

FROM java AS jars
RUN apt-get update && apt-get install -y --no-install-recommends maven
COPY tinyrec_app/cluster/files/*.pom /
RUN for name in servers shell kafka; do \
        mvn --batch-mode --quiet --strict-checksums --file /$name.pom \
            org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
            -DincludeScope=runtime -DoutputDirectory=/jars/$name || exit; \
    done \
 && mv /jars/kafka /kafka

FROM java AS kafka
RUN useradd --uid 10001 tinyrec && install -d -o tinyrec /var/lib/kafka
COPY --from=jars /kafka /opt/kafka
COPY compose/kafka /usr/local/bin/start-kafka
USER 10001

FROM python AS hadoop
RUN mkdir -p /usr/share/man/man1 \
 && apt-get update \
 && apt-get install -y --no-install-recommends openjdk-17-jdk-headless procps \
 && rm -rf /var/lib/apt/lists/*
COPY --from=jars /jars /opt/jars
COPY --from=wheel /wheel /wheel
COPY compose/build /usr/local/bin/build
RUN pip install --quiet --no-deps /wheel/*.whl \
 && python -m tinyrec_app.cluster.image /opt/cluster /opt/jars \
 && ln -s /tmp /opt/cluster/tmp \
 && chown tinyrec /opt/cluster/data \
 && install -d -o tinyrec /home/tinyrec/tinyrec-data
ENV PATH=/opt/cluster/bin:$PATH HADOOP_HOME=/opt/cluster
USER 10001
WORKDIR /home/tinyrec
