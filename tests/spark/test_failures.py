"""Failures of Spark itself, as short errors."""

import pytest

from slabscan.engine.failures import explained_failures
from slabscan.errors import SlabscanError


@pytest.mark.classic
def test_a_jvm_without_memory_names_the_setting_to_raise(spark):
    with (
        pytest.raises(SlabscanError, match=r"^Spark ran out of memory\. Raise spark\."),
        explained_failures(),
    ):
        spark._jvm.java.nio.LongBuffer.allocate(2**31 - 1)
