"""Opens a GPU, or says why that cannot be done."""

from .errors import InputError
from .local_clustering.pairs.gpu import Gpu, NoGpu


def open_gpu(number: int) -> Gpu:
    try:
        return Gpu.open(number)
    except NoGpu as cause:
        raise InputError(
            f"--device cuda needs an NVIDIA GPU and `pip install 'slabscan[cuda]'` wherever the "
            f"points are clustered, but {cause}. Provide both, or leave --device out."
        ) from None
