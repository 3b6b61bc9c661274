"""A real Connect server behind a proxy that refuses what serverless platforms refuse."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from pyspark.sql import SparkSession

import slabscan
from slabscan.commands.spark import start_spark

from .. import oracle
from ..scenes import blobs_in_noise
from .frames import assert_labels, frame, labels_of, table
from .servers import free_port

POINTS = blobs_in_noise(0, 900).round(1)
RIGHT = oracle.dbscan(POINTS, 2, 5)
# PySpark's own client cannot work without reading these.
READABLE = ("spark.sql.session.", "spark.sql.timestampType", "spark.sql.pyspark.", "spark.python.")
READABLE += ("spark.sql.execution.pandas.", "spark.sql.execution.pyspark.", "spark.connect.")
READABLE += ("spark.sql.execution.arrow.useLarge", "spark.sql.execution.arrow.pyspark.")


def is_refused(method, request):
    from pyspark.sql.connect import proto

    if method == "AnalyzePlan":
        return proto.AnalyzePlanRequest.FromString(request).WhichOneof("analyze") == "persist"
    if method == "ExecutePlan":
        command = proto.ExecutePlanRequest.FromString(request).plan.command
        return command.WhichOneof("command_type") == "checkpoint_command"
    if method != "Config":
        return False
    operation = proto.ConfigRequest.FromString(request).operation
    keys = [*operation.get.keys, *operation.get_option.keys]
    keys += [pair.key for pair in operation.get_with_default.pairs]
    is_change = operation.WhichOneof("op_type") in ("set", "unset")
    return is_change or not all(key.startswith(READABLE) for key in keys)


@contextmanager
def refusing_proxy(server_address, refused):
    import grpc

    limits = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
    channel = grpc.insecure_channel(server_address.removeprefix("sc://"), limits)

    class Proxy(grpc.GenericRpcHandler):
        def service(self, call):
            method = call.method.rpartition("/")[2]

            def forward(requests, context):
                requests = list(requests)
                if is_refused(method, requests[0]):
                    refused.append(method)
                    context.abort(grpc.StatusCode.INTERNAL, "[NOT_SUPPORTED_WITH_SERVERLESS]")
                try:
                    yield from channel.stream_stream(call.method)(iter(requests))
                except grpc.RpcError as error:
                    context.set_trailing_metadata(error.trailing_metadata())
                    context.abort(error.code(), error.details())

            return grpc.stream_stream_rpc_method_handler(forward)

    proxy = grpc.server(ThreadPoolExecutor(8), [Proxy()], options=limits)
    port = proxy.add_insecure_port(f"127.0.0.1:{free_port()}")
    proxy.start()
    try:
        yield f"sc://127.0.0.1:{port}"
    finally:
        proxy.stop(0)
        channel.close()


@pytest.fixture
def serverless(spark, connect_address, monkeypatch):
    """A second session, which the job takes for the running one."""
    refused = []
    with refusing_proxy(connect_address, refused) as address:
        monkeypatch.setattr(SparkSession.Builder, "getOrCreate", SparkSession.Builder.create)
        session = start_spark(address, {}, verbose=False)
        monkeypatch.setattr(SparkSession, "getActiveSession", lambda: session)
        yield session
        session.client.close()
    assert {"Config", "AnalyzePlan"} <= set(refused)


@pytest.mark.parametrize("more", ["", "--option mergeSchema=true"])
def test_the_job(serverless, command, tmp_path, more):
    table(POINTS).to_parquet("in.parquet")
    command(
        "cluster --input in.parquet --columns x0,x1 --eps 2 --min-pts 5 --slabs 3 --output out "
        f"--clusters clusters.csv --save-model model --report report.html {more}"
    )
    assert_labels(serverless.read.parquet(str(tmp_path / "out")), *RIGHT)


def test_dataframes_and_a_large_model(serverless, monkeypatch):
    monkeypatch.setattr("slabscan.engine.snapshots.MOST_VALUES_ON_DRIVER", 0)
    df, columns = frame(serverless, POINTS)
    found = slabscan.fit(df.repartition(3), columns, eps=2, min_pts=5, slabs=2)
    assert_labels(found.rows, *RIGHT)
    assert labels_of(found.model.predict(df)).tolist() == RIGHT[0].tolist()
