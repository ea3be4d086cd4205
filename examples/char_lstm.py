"""Train an LSTM to predict the next character of a text, and let it write some of its own.

By default the text is the reference of the Python language that `help()` shows.

Usage: python examples/char_lstm.py [text.txt]
"""

import math
import sys
from pathlib import Path
from pydoc_data.topics import topics

from tqdm import trange

import xtensor as xt
from xtensor import nn
from xtensor.autograd import no_grad

BATCH, LENGTH, UNITS, RATE = 32, 64, 256, 1e-2

State = tuple[xt.Array, xt.Array]


class CharModel(nn.Module):
    def __init__(self, characters: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(characters, 32)
        self.lstm = nn.LSTM(32, UNITS)
        self.head = nn.Linear(UNITS, characters)

    def forward(self, codes: xt.Array, state: State | None = None) -> tuple[xt.Array, State]:
        """For codes (steps, batch), the logits of each next character, and the last state."""
        features, state = self.lstm(self.embedding(codes), state)
        return self.head(features), state


def random_passages_loss(model: CharModel, codes: xt.Array) -> xt.Array:
    starts = xt.random.integers(len(codes) - LENGTH, size=BATCH)
    passages = codes[starts + xt.arange(LENGTH + 1)[:, None]]
    logits, _ = model(passages[:-1])
    return nn.functional.cross_entropy(logits.reshape(LENGTH * BATCH, -1), passages[1:].reshape(-1))


@no_grad()
def write(model: CharModel, prompt: xt.Array, count: int, temperature: float = 0.6) -> list[int]:
    """Draw one character at a time. The state stands for all that came before."""
    written, codes, state = prompt.tolist(), prompt, None
    for _ in range(count):
        logits, state = model(codes[:, None], state)
        chances = nn.functional.softmax(logits[-1, 0] / temperature, axis=0)
        codes = xt.random.choice(len(chances), size=1, p=chances)
        written += codes.tolist()
    return written


def main(path: str | None = None, steps: int = 1000, seed: int = 0) -> float:
    text = Path(path).read_text(encoding="utf-8") if path else "\n".join(topics.values())
    if len(text) <= LENGTH:
        sys.exit(f"the text must have more than {LENGTH} characters")
    alphabet = sorted(set(text))
    code_of = {character: code for code, character in enumerate(alphabet)}
    codes = xt.asarray([code_of[character] for character in text])

    xt.random.seed(seed)
    model = CharModel(len(alphabet))
    optimizer = nn.optim.AdamW(model.parameters())
    for step in (progress := trange(steps, unit="batch")):
        optimizer.param_groups[0]["lr"] = RATE * (1 + math.cos(math.pi * step / steps)) / 2
        loss = random_passages_loss(model, codes)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        progress.set_postfix(loss=loss.item(), refresh=False)

    print(f"The loss is {loss.item():.2f}; guessing would give {math.log(len(alphabet)):.2f}.\n")
    print("".join(alphabet[code] for code in write(model, codes[:20], 500)))
    return loss.item()


if __name__ == "__main__":
    main(*sys.argv[1:2])
