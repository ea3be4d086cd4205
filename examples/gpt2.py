"""Continue a text with DistilGPT2, keeping each layer's keys and values between tokens.

The weights are distilbert/distilgpt2 by Hugging Face (Apache 2.0), 353 MB from its hub. They were
distilled from OpenAI's GPT-2 (Radford et al., 2019).

Usage: python examples/gpt2.py ["a prompt"] [--dtype float32|bfloat16|int8]
"""

import argparse
from collections.abc import Iterator

from huggingface_hub import hf_hub_download
from numpy.typing import DTypeLike
from tokenizers import Tokenizer

import xtensor as xt
from xtensor import nn
from xtensor.autograd import no_grad
from xtensor.nn import functional as F

REPOSITORY = "distilbert/distilgpt2"
LAYERS, HEADS, WIDTH, CONTEXT, VOCABULARY = 6, 12, 768, 1024, 50257
END_OF_TEXT = VOCABULARY - 1
DTYPES = "float32", "bfloat16", "int8"


class Attention(nn.Module):
    def __init__(self) -> None:
        self.c_attn, self.c_proj = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x: xt.Array, cache: xt.Array, start: int) -> xt.Array:
        end = start + len(x)
        parts = self.c_attn(x).reshape(len(x), 3, HEADS, -1).transpose(1, 2, 0, 3)
        cache[:, :, start:end] = parts[1:]
        keys, values = cache[:, :, :end]
        earlier = xt.arange(end) <= xt.arange(start, end)[:, None]
        mixed = F.scaled_dot_product_attention(parts[0], keys, values, earlier)
        return self.c_proj(mixed.transpose(1, 0, 2).reshape(x.shape))


class Block(nn.Module):
    def __init__(self) -> None:
        self.ln_1, self.attn, self.ln_2 = nn.LayerNorm(WIDTH), Attention(), nn.LayerNorm(WIDTH)
        widen, narrow = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.mlp = nn.Sequential({"c_fc": widen, "act": nn.GELU("tanh"), "c_proj": narrow})

    def forward(self, x: xt.Array, cache: xt.Array, start: int) -> xt.Array:
        x = x + self.attn(self.ln_1(x), cache, start)
        return x + self.mlp(self.ln_2(x))


class GPT2(nn.Module):
    def __init__(self) -> None:
        self.wte, self.wpe = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.h = nn.ModuleList(Block() for _ in range(LAYERS))
        self.ln_f = nn.LayerNorm(WIDTH)

    def forward(self, tokens: list[int], cache: xt.Array, start: int = 0) -> xt.Array:
        """The logits after each token. The `start` tokens before these are in the cache."""
        x = self.wte(tokens) + self.wpe(xt.arange(start, start + len(tokens)))
        for block, own_cache in zip(self.h, cache, strict=True):
            x = block(x, own_cache, start)
        return F.linear(self.ln_f(x), self.wte.weight)


def new_cache(length: int, dtype: DTypeLike = xt.float32) -> xt.Array:
    return xt.empty((LAYERS, 2, HEADS, length, WIDTH // HEADS), dtype=dtype)


def pretrained(dtype: str = "float32") -> tuple[GPT2, Tokenizer]:
    """A token takes one pass over all the weights, so smaller ones make it quicker."""
    stored = nn.load(hf_hub_download(REPOSITORY, "model.safetensors"))
    with nn.skip_init():
        model = GPT2()
    # GPT-2 stores its linear maps transposed, and its causal masks among the weights.
    model.load_state_dict(
        {
            key.removeprefix("transformer."): x.T if ".c_" in key and x.ndim == 2 else x
            for key, x in stored.items()
            if not key.endswith(".attn.bias")
        },
        assign=True,
    )
    del stored
    model = nn.quantize(model) if dtype == "int8" else model.to(dtype=dtype)
    return model.eval(), Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))


def generate(model: GPT2, tokens: list[int], count: int) -> Iterator[int]:
    """Up to `count` further tokens, each the likeliest one."""
    if not 0 < len(tokens) <= CONTEXT - count:
        raise ValueError(f"the prompt must have 1 to {CONTEXT - count} tokens, not {len(tokens)}")
    cache, start = new_cache(len(tokens) + count, model.wte.weight.dtype), 0
    for _ in range(count):
        with no_grad():
            token = int(xt.argmax(model(tokens, cache, start)[-1]))
        if token == END_OF_TEXT:
            return
        yield token
        tokens, start = [token], start + len(tokens)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Continue a text with DistilGPT2.")
    parser.add_argument("prompt", nargs="?", default="The best way to learn a new language is")
    parser.add_argument("--dtype", choices=DTYPES, default="float32", help="of the weights")
    args = parser.parse_args(arguments)
    model, tokenizer = pretrained(args.dtype)
    tokens = generate(model, tokenizer.encode(args.prompt).ids, 30)
    print(args.prompt + tokenizer.decode(list(tokens)))


if __name__ == "__main__":
    main()
