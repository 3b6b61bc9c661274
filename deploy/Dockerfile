FROM python:3.14-slim-trixie

RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-25-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/slabscan
COPY requirements/run.txt requirements/
RUN pip install --no-cache-dir -r requirements/run.txt

COPY . .
ENV SLABSCAN_CACHE=/opt/slabscan-cache SPARK_HOME=/opt/spark SPARK_LOCAL_DIRS=/scratch
RUN pip install --no-cache-dir --no-deps . \
    && rm -rf build ./*.egg-info slabscan partitioning local_clustering merge \
    && ln -s "$(python -c 'import pyspark; print(pyspark.__path__[0])')" /opt/spark \
    && slabscan compile \
    && useradd --uid 185 --no-create-home spark \
    && install -d -o spark /data /scratch

USER 185
ENTRYPOINT ["/opt/slabscan/deploy/entrypoint"]
