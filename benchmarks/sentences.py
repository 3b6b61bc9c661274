"""Real embeddings: all-MiniLM-L6-v2 on sentences from the docstrings of installed packages."""

import re
import sysconfig
from pathlib import Path

import numpy as np

from .measuring import SEED, WORK

MODEL = "Xenova/all-MiniLM-L6-v2"
BATCH = 64


def sentence_embeddings(count):
    path = WORK / f"sentences-{count}-{SEED}.npy"
    if not path.exists():
        chosen = np.random.default_rng(SEED).permutation(np.array(sentences(), object))[:count]
        order = np.argsort(list(map(len, chosen)))  # so that a batch needs little padding
        np.save(path, embed(chosen[order].tolist())[np.argsort(order)])
    return np.load(path)


def sentences():
    found = set()
    for folder in map(sysconfig.get_path, ("stdlib", "purelib")):
        for file in Path(folder).rglob("*.py"):
            for docstring in file.read_text(errors="replace").split('"""')[1::2]:
                found.update(
                    re.findall(r"[A-Z][a-z]+(?: [\w,'-]+){5,25}\.", " ".join(docstring.split()))
                )
    return sorted(found)


def embed(texts):
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Padding, Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    model, batches = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx")), []
    for first in range(0, len(texts), BATCH):
        encoded = tokenizer.encode_batch(texts[first : first + BATCH], padding=Padding())
        ids, mask = (
            np.array([getattr(each, name) for each in encoded])
            for name in ("ids", "attention_mask")
        )
        (tokens,) = model.run(
            None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
        )
        batches.append(np.einsum("btd,bt->bd", tokens, mask.astype(np.float32)))
    vectors = np.concatenate(batches)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
