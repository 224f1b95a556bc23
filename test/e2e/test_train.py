"""Training on histories. Only the last test needs the `train` extra."""

import json
import subprocess
import sys

import pytest
from scripted_server import ScriptedServer, says
from test_synthesize import bench, kernel, synthesize  # noqa: F401

from rocm_graph import Error
from rocm_graph.synthesize._examples import Judge, read_supervised, read_tasks
from rocm_graph.synthesize._prompt import fenced


@pytest.fixture
def data(bench, monkeypatch):  # noqa: F811
    """Of a run in which no kernel was right."""
    synthesize(bench, ScriptedServer(says("No."), says("Still no.")))
    for name, value in bench.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(bench.folder)
    python("datasets", "out.history.jsonl", "--with-generated", "-o", "data")
    return bench.folder / "data"


def python(module, *words, expect=0):
    command = [sys.executable, "-m", f"rocm_graph.synthesize.{module}", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == expect, done.stderr
    return done.stdout + done.stderr


def test_rewards_are_the_tuners(data):
    (example,) = read_supervised(data)
    (task,) = read_tasks(data)
    assert task.prompt == example.prompt
    judge = Judge([task], allows_host_code=False)
    replies = "No.", fenced(kernel("")), example.completion[0].content, fenced(kernel())
    rewards = [judge.reward(task, reply) for reply in replies]
    assert rewards == pytest.approx([0, 1, 2.5, 3 + 100 / 150])


def test_data_that_cannot_be_used_is_refused(bench, data):  # noqa: F811
    bench.model("g(float[n, 8] x) => (float[n, 8] y) { y = Exp(x) }")
    with pytest.raises(Error, match="no longer has site"):
        Judge(read_tasks(data), allows_host_code=False)
    python("datasets", "out.history.jsonl", "-o", "data")
    assert "--with-generated" in python("train", "lora", "data", "--model=m", "-o", "a", expect=2)
    (data / "rewards.jsonl").write_text("{}")
    with pytest.raises(Error, match="not a data set: 'prompt'"):
        read_tasks(data)


def save_tiny_model(folder):
    import tokenizers
    import transformers

    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({"?": 0, ".": 1, "float": 2, "int": 3}, "?")
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    template = "{% for message in messages %}{{ message.content }} . {% endfor %}"
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token=".", pad_token=".", chat_template=template
    ).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    transformers.set_seed(0)
    config = transformers.LlamaConfig(vocab_size=4, num_hidden_layers=1, eos_token_id=1, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)


def test_lora_lowers_the_loss_and_grpo_goes_on_from_its_adapter(data):
    pytest.importorskip("trl", reason="PyTorch is too large for ./dev to install")
    save_tiny_model("tiny")
    flags = "data", "--model=tiny", "--steps=3", "--learning-rate=0.01"
    python("train", "lora", *flags, "-o", "first")
    log = json.loads((data.parent / "first/trainer_state.json").read_text())["log_history"]
    losses = [entry["loss"] for entry in log if "loss" in entry]
    assert losses[-1] < losses[0]
    printed = python("train", "grpo", *flags, "--adapter=first", "--reply-tokens=4", "-o", "second")
    assert "12 no code" in printed
    assert (data.parent / "second/adapter_model.safetensors").is_file()
