"""DistilGPT2 at batch 1 with a key-value cache, in each dtype of weights, as a Markdown table.

It needs the `examples` and `peers` extras, and downloads 353 MB on its first run.
"""

import argparse
import multiprocessing
import runpy
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from typing import Any

import xtensor as xt
from benchmarks.report import markdown_table

HERE = Path(__file__).parent
PROMPT, STEPS = 32, 64  # tokens
# Each with the speed that it should reach, over that of the first.
VARIANTS = {
    ("xtensor", "float32"): None,
    ("xtensor", "bfloat16"): 1.5,
    ("xtensor", "int8"): 2.5,
    ("PyTorch", "float32"): None,
    ("PyTorch", "bfloat16"): None,
}


def page() -> str:
    """The text, without the line of its credit."""
    return (HERE / "alice.txt").read_text().partition("\n")[2]


def perplexity(logits: Any, tokens: list[int]) -> float:
    """From the logits after each token but the last."""
    wide = xt.asarray(logits).astype(xt.float32, copy=False)
    return float(xt.exp(xt.nn.functional.cross_entropy(wide, tokens[1:])))


def _example() -> SimpleNamespace:
    return SimpleNamespace(**runpy.run_path(str(HERE.parent / "examples" / "gpt2.py")))


class Ours:
    """The model of `examples/gpt2.py`."""

    def __init__(self, dtype: str) -> None:
        self.example = _example()
        self.model, tokenizer = self.example.pretrained(dtype)
        self.tokens = tokenizer.encode(page()).ids
        self.nbytes = sum(x.nbytes for x in self.model.state_dict().values())
        self.cache = self.example.new_cache(len(self.tokens), self.model.wte.weight.dtype)

    def logits(self, start: int, end: int) -> Any:
        """After each of these tokens of the page. Earlier calls have seen those before `start`."""
        with xt.autograd.no_grad():
            return self.model(self.tokens[start:end], self.cache, start)


class Peer:
    """The same weights in the model of `transformers`."""

    def __init__(self, dtype: str) -> None:
        import torch
        import transformers

        repository, self.torch, self.cache = _example().REPOSITORY, torch, None
        model = transformers.GPT2LMHeadModel.from_pretrained(repository)
        self.model = model.to(getattr(torch, dtype)).eval()
        self.tokens = transformers.AutoTokenizer.from_pretrained(repository).encode(page())
        self.nbytes = sum(x.nbytes for x in self.model.parameters())

    def logits(self, start: int, end: int) -> Any:
        with self.torch.inference_mode():
            tokens = self.torch.tensor([self.tokens[start:end]])
            found = self.model(tokens, cache=self.cache if start else None)
        self.cache = found.cache
        return found.logits[0]


@cache
def _decoder(library: str, dtype: str) -> Ours | Peer:
    return (Ours if library == "xtensor" else Peer)(dtype)


def _bytes_and_perplexity(library: str, dtype: str) -> tuple[int, float]:
    decoder = _decoder(library, dtype)
    return decoder.nbytes, perplexity(decoder.logits(0, len(decoder.tokens) - 1), decoder.tokens)


def _seconds_per_token(library: str, dtype: str) -> float:
    """Each step picks the likeliest token, but is fed the page's, so all variants do the same."""
    decoder = _decoder(library, dtype)
    decoder.logits(0, PROMPT)
    start = time.perf_counter()
    for place in range(PROMPT, PROMPT + STEPS):
        int(decoder.logits(place, place + 1)[-1].argmax())
    return (time.perf_counter() - start) / STEPS


def table(variants: list[tuple[str, str]], rounds: int) -> str:
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        workers = {v: stack.enter_context(ProcessPoolExecutor(1, spawn)) for v in variants}

        def of_each(function: Any) -> list[Any]:
            return [worker.submit(function, *v).result() for v, worker in workers.items()]

        qualities = of_each(_bytes_and_perplexity)
        seconds = [
            *map(median, zip(*[of_each(_seconds_per_token) for _ in range(rounds)], strict=True))
        ]
    rows = [
        [
            " ".join(variant),
            f"{1000 * own:.2f}",
            f"{seconds[0] / own:.2f}×",
            f"{VARIANTS[variant]}×" if VARIANTS[variant] else "",
            f"{nbytes / 1e6:.0f}",
            f"{found:.2f} ({found / qualities[0][1] - 1:+.1%})",
        ]
        for variant, own, (nbytes, found) in zip(variants, seconds, qualities, strict=True)
    ]
    head = ["DistilGPT2", "ms per token", "speed", "target", "weights, MB", "perplexity"]
    return markdown_table(head, rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decoding", description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="of each variant (default: 9)")
    parser.add_argument("--no-peers", action="store_true", help="leave PyTorch out")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error(f"--rounds must be at least 1, not {args.rounds}")
    variants = [v for v in VARIANTS if v[0] == "xtensor" or not args.no_peers]
    print(table(variants, args.rounds), end="")


if __name__ == "__main__":
    main()
