"""The character-level LSTM. It needs the `examples` extra."""

import runpy
from pathlib import Path

import pytest

pytest.importorskip("tqdm", reason="needs the examples extra")
main = runpy.run_path(Path(__file__).parents[2] / "examples" / "char_lstm.py")["main"]


def test_it_learns_a_sentence_by_heart(tmp_path, capsys):
    # What follows "the " depends on the words before it, so the state has to carry them.
    sentence = "the cat saw the dog and the hen. "
    (tmp_path / "text.txt").write_text(sentence * 10)
    assert main(tmp_path / "text.txt", steps=50) < 0.1
    assert sentence * 3 in capsys.readouterr().out


def test_it_has_a_text_of_its_own():
    assert main(steps=10) < 3.5
