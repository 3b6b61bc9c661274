# A Spark cluster of one master and two workers. `make cluster-demo` runs a job on it.
name: slabscan

x-node: &node
  image: slabscan
  init: true
  read_only: true
  tmpfs: [/tmp:exec]
  volumes: [data:/data, /scratch]

x-worker: &worker
  <<: *node
  depends_on: [master]
  command: >
    spark-class org.apache.spark.deploy.worker.Worker spark://master:7077
    --cores ${WORKER_CORES:-1} --memory ${WORKER_MEMORY:-2g} --work-dir /scratch/work

services:
  master:
    <<: *node
    build:
      context: .
      dockerfile: deploy/Dockerfile
    hostname: master
    command: spark-class org.apache.spark.deploy.master.Master --host master
    # A master runs whatever it is sent, so only this machine may reach it.
    ports:
      - 127.0.0.1:7077:7077
      - 127.0.0.1:8080:8080

  worker-1: *worker
  worker-2: *worker

  # docker compose run --rm job spark-submit --master spark://master:7077 jobs/cluster.py ...
  job:
    <<: *node
    profiles: [job]

volumes:
  data:
