import os
import sys
import threading

import pyarrow.fs
import pytest

from slabscan.commands.spark import QUICK_START, start_spark

from ..spark.conftest import command  # noqa: F401
from .server import BUCKET, INSTALLED, SECRET, Proxy, s3_server

REGION = "us-east-1"


@pytest.fixture(scope="session")
def proxy(tmp_path_factory):
    assert (INSTALLED / "jars").exists(), "Run these tests with `make test-s3`."
    os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_REGION=REGION)
    with s3_server(tmp_path_factory.mktemp("s3")) as port, Proxy(port) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.fixture(scope="session")
def store(proxy):
    """The bucket as its owner sees it, through neither Hadoop nor the proxy."""
    files = pyarrow.fs.S3FileSystem(
        access_key="owner",
        secret_key=SECRET,
        region=REGION,
        endpoint_override=f"http://127.0.0.1:{proxy.store_port}",
        allow_bucket_creation=True,
        allow_delayed_open=True,  # SeaweedFS refuses Hadoop's copy of a multipart upload
    )
    files.create_dir(BUCKET)
    return pyarrow.fs.SubTreeFileSystem(BUCKET, files)


@pytest.fixture(scope="session")
def spark(proxy, store):
    """Its s3a:// paths have the analyst's few prefixes, and its s3:// paths the whole bucket."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    s3a = {
        "endpoint": f"http://127.0.0.1:{proxy.server_port}",
        "endpoint.region": REGION,
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": "analyst",
        "secret.key": SECRET,
        "multiobjectdelete.enable": "false",  # SeaweedFS allows that only for a whole bucket
        "retry.limit": "1",
        "attempts.maximum": "1",
    }
    settings = {
        **QUICK_START,
        **{f"spark.hadoop.fs.s3a.{key}": value for key, value in s3a.items()},
        "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
        "spark.driver.extraClassPath": f"{INSTALLED}/jars/*",
        "spark.driver.memory": "2g",
    }
    session = start_spark("local[2]", settings, verbose=False)
    # Hadoop keeps one client for each scheme and bucket, with the settings of its first use.
    hadoop, conf = session._jvm.org.apache.hadoop, session._jsparkSession.sessionState()
    owner = conf.newHadoopConf()
    owner.set("fs.s3a.access.key", "owner")
    owner.set("fs.s3a.multiobjectdelete.enable", "true")
    hadoop.fs.Path(f"s3://{BUCKET}/").getFileSystem(owner)
    yield session
    session.stop()
