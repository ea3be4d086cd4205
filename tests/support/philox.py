"""Philox4x32-10 in NumPy, as its paper describes it."""

import numpy as np

LOW = np.uint64(2**32 - 1)


def philox(key, stream, first, blocks):
    """Four words for each of `blocks` counters: `stream * 2**64 + first` and those after it."""
    counters = np.arange(blocks, dtype=np.uint64) + np.uint64(first)
    upper = np.full(blocks, stream, np.uint64)
    words = [counters & LOW, counters >> 32, upper & LOW, upper >> 32]
    for turn in range(10):
        keys = (key + turn * 0x9E3779B9) % 2**32, ((key >> 32) + turn * 0xBB67AE85) % 2**32
        left, right = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        words = [
            right >> 32 ^ words[1] ^ keys[0],
            right & LOW,
            left >> 32 ^ words[3] ^ keys[1],
            left & LOW,
        ]
    return np.stack(words, axis=1).astype(np.uint32)
