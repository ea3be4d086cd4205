"""The network examples, the pretrained ones with their real weights against PyTorch.

They need the `examples` and `peers` extras, and download 400 MB on their first run.
"""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from arrays import read

from xtensor.autograd import no_grad

hub = pytest.importorskip("huggingface_hub", reason="needs the examples extra")
Image = pytest.importorskip("PIL.Image", reason="needs the examples extra")
datasets = pytest.importorskip("sklearn.datasets", reason="needs the examples extra")
torch = pytest.importorskip("torch", reason="needs the peers extra")


ROOT = Path(__file__).parents[2]


def example(name):
    return SimpleNamespace(**runpy.run_path(ROOT / "examples" / f"{name}.py"))


def test_digits_reaches_98_percent(tmp_path):
    assert example("digits").main(tmp_path / "curve.png") >= 0.98
    with Image.open(tmp_path / "curve.png") as curve:
        curve.verify()


def resnet_in_torch(weights, x):
    F = torch.nn.functional

    def unit(x, conv, norm, stride):
        kernel = weights[f"{conv}.weight"]
        x = F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = "running_mean", "running_var", "weight", "bias"
        return F.batch_norm(x, *[weights[f"{norm}.{part}"] for part in parts])

    x = F.max_pool2d(unit(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for at in [f"layer{stage}.{block}" for stage in "1234" for block in "01"]:
        shrinks = f"{at}.downsample.0.weight" in weights
        y = unit(x, f"{at}.conv1", f"{at}.bn1", 1 + shrinks).relu()
        if shrinks:
            x = unit(x, f"{at}.downsample.0", f"{at}.downsample.1", 2)
        x = (x + unit(y, f"{at}.conv2", f"{at}.bn2", 1)).relu()
    return F.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def test_resnet_gives_the_logits_of_torch(capsys):
    from safetensors.torch import load_file

    resnet = example("resnet")
    x = resnet.prepare(Image.fromarray(datasets.load_sample_image("china.jpg")))
    weights = load_file(hub.hf_hub_download(resnet.REPOSITORY, "model.safetensors"))
    expected = resnet_in_torch(weights, torch.tensor(read(x))).numpy()
    with no_grad():
        np.testing.assert_allclose(read(resnet.pretrained()(x)), expected, rtol=0, atol=1e-3)
    resnet.main()
    assert capsys.readouterr().out.splitlines()[0].endswith(f"class {expected.argmax()}")


def test_gpt2_gives_the_logits_and_tokens_of_transformers():
    transformers = pytest.importorskip("transformers", reason="needs the peers extra")
    gpt2 = example("gpt2")
    model, tokenizer = gpt2.pretrained()
    oracle = transformers.GPT2LMHeadModel.from_pretrained(gpt2.REPOSITORY).eval()
    prompt = tokenizer.encode("The best way to learn a new language is").ids
    tokens = oracle.generate(torch.tensor([prompt]), max_new_tokens=20, do_sample=False)
    assert prompt + list(gpt2.generate(model, prompt, 20)) == tokens[0].tolist()

    with torch.no_grad():
        expected = oracle(tokens).logits[0].numpy()
    tokens = tokens[0].tolist()
    cache = gpt2.new_cache(len(tokens))
    for start, end in (0, 9), (9, 10), (10, len(tokens)):
        with no_grad():
            logits = model(tokens[start:end], cache, start)
        np.testing.assert_allclose(read(logits), expected[start:end], rtol=0, atol=1e-3)


def test_gpt2_in_int8_keeps_its_perplexity():
    gpt2 = example("gpt2")
    page = (ROOT / "benchmarks" / "alice.txt").read_text().partition("\n")[2]

    def perplexity(dtype):
        model, tokenizer = gpt2.pretrained(dtype)
        tokens = tokenizer.encode(page).ids
        with no_grad():
            logits = torch.tensor(read(model(tokens[:-1], gpt2.new_cache(len(tokens)))))
        return torch.nn.functional.cross_entropy(logits, torch.tensor(tokens[1:])).exp().item()

    assert perplexity("int8") == pytest.approx(perplexity("float32"), rel=0.02)


@pytest.mark.parametrize("dtype", ["bfloat16", "int8"])
def test_gpt2_continues_a_text_with_small_weights(dtype, capsys):
    example("gpt2").main(["one, two, three, four,", "--dtype", dtype])
    assert capsys.readouterr().out.startswith("one, two, three, four, five, six")
