"""Runs another codec over a file's tensors on one thread, and prints as JSON its bytes and its best time each way.

    codec_peers.py PEER DTYPE REPEATS FILE [BASE]

BASE holds the same tensors at the same places. A peer gets every advantage: it is told the type, its input starts at
the first tensor, and the time that the kernel spends giving it memory is left out.
"""

import json
import resource
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy  # type: ignore[import-not-found]

Words = Any  # An array of unsigned integers, as wide as the tensors' numbers.
Codec = tuple[Callable[[Words], bytes], Callable[[bytes], Words]]


def zipnn(dtype: str, base: Words | None) -> Codec:
    from zipnn import ZipNN  # type: ignore[import-not-found]

    delta = {} if base is None else {"delta_second_data": base.tobytes()}
    coder = ZipNN(bytearray_dtype=dtype, threads=1, delta_compressed_type="byte" if delta else 0)
    return (
        lambda words: coder.compress(memoryview(words).cast("B"), **delta),
        lambda coded: numpy.frombuffer(coder.decompress(coded, **delta), word_of(dtype)),
    )


def openzl(dtype: str, base: Words | None) -> Codec:
    """Floats are split into their exponents, which are coded, and the rest. A difference is split by byte."""
    import openzl.ext as zl  # type: ignore[import-not-found]

    compressor, nodes, graphs = zl.Compressor(), zl.nodes, zl.graphs
    if base is None:
        split = nodes.Float32Deconstruct() if dtype == "float32" else nodes.BFloat16Deconstruct()
        graph = split(compressor, graphs.Store(), graphs.Entropy())
    else:
        planes = nodes.TransposeSplit()(compressor, graphs.Entropy())
        graph = nodes.Zigzag()(compressor, nodes.ConvertNumToStructLE()(compressor, planes))
    compressor.select_starting_graph(graph)

    def encode(words: Words) -> bytes:
        context = zl.CCtx()
        context.ref_compressor(compressor)
        context.set_parameter(zl.CParam.FormatVersion, zl.MAX_FORMAT_VERSION)
        numbers = words if base is None else words - base  # An Input does not keep it alive.
        return bytes(context.compress([zl.Input(zl.Type.Numeric, numbers)]))

    def decode(coded: bytes) -> Words:
        words = zl.DCtx().decompress(coded)[0].content.as_nparray()
        return words if base is None else words + base

    return encode, decode


def pcodec(dtype: str, base: Words | None) -> Codec:
    """It has no bf16, whose bits are given to it as fp16. A difference is given as signed integers."""
    from pcodec import ChunkConfig, standalone  # type: ignore[import-not-found]

    word = word_of(dtype)
    numbers = numpy.dtype(f"{'f' if base is None else 'i'}{word.itemsize}")

    def decode(coded: bytes) -> Words:
        words = standalone.simple_decompress(coded).view(word)
        return words if base is None else words + base

    return (
        lambda words: standalone.simple_compress(
            (words if base is None else words - base).view(numbers), ChunkConfig()
        ),
        decode,
    )


PEERS = {"ZipNN": zipnn, "OpenZL": openzl, "pcodec": pcodec}


def word_of(dtype: str) -> Any:
    return numpy.dtype({"float32": "u4", "bfloat16": "u2"}[dtype])


def words_of(name: str, dtype: str) -> Words:
    """All of the file from its first tensor on."""
    content = Path(name).read_bytes()
    start = 8 + int.from_bytes(content[:8], "little") if name.endswith(".safetensors") else 0
    return numpy.frombuffer(content, word_of(dtype), (len(content) - start) // word_of(dtype).itemsize, start)


def user_seconds() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_utime


def main(peer: str, dtype: str, repeats: str, name: str, base_name: str | None = None) -> None:
    words, base = words_of(name, dtype), words_of(base_name, dtype) if base_name else None
    encode, decode = PEERS[peer](dtype, base)
    encoding, decoding = [], []
    for _ in range(int(repeats)):
        copy = words.copy()  # ZipNN overwrites its input.
        started = user_seconds()
        coded = encode(copy)
        middle = user_seconds()
        decoded = decode(coded)
        decoding.append(user_seconds() - middle)
        encoding.append(middle - started)
        if not numpy.array_equal(words, decoded):
            sys.exit(f"{peer}'s round trip changed {name}")
    size = len(coded) + Path(name).stat().st_size - words.nbytes
    print(json.dumps({"coded_bytes": size, "encode_seconds": min(encoding), "decode_seconds": min(decoding)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
