"""The two ways to train an adapter, on PEFT and TRL."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import datasets
import peft
import torch
import transformers
import trl

from rocm_graph._errors import Error
from rocm_graph.synthesize._examples import Example, Judge

MOST_EVALUATED = 32


def lora(arguments: Namespace, examples: Sequence[Example]) -> None:
    data = datasets.Dataset.from_list([example.model_dump() for example in examples])
    # TRL's default length would cut off the answers, which come last.
    config = trl.SFTConfig(**_options(arguments), max_length=None, per_device_eval_batch_size=1)
    some = data.take(min(len(data), MOST_EVALUATED))
    trainer = trl.SFTTrainer(**_load(arguments), args=config, train_dataset=data, eval_dataset=some)
    before = trainer.evaluate()["eval_loss"]
    _train(trainer)
    after = trainer.evaluate()["eval_loss"]
    print(f"The loss on {len(some)} of the examples went from {before:.4g} to {after:.4g}")


def grpo(arguments: Namespace, judge: Judge) -> None:
    def tuner(completions: list[Any], task: list[int], **_: Any) -> list[float | None]:
        pairs = zip(task, completions, strict=True)
        return [judge.reward(judge.tasks[index], reply[-1]["content"]) for index, reply in pairs]

    rows = [
        {**task.model_dump(include={"prompt"}), "task": i} for i, task in enumerate(judge.tasks)
    ]
    config = trl.GRPOConfig(
        **_options(arguments),
        num_generations=arguments.replies,
        gradient_accumulation_steps=arguments.replies,
        max_completion_length=arguments.reply_tokens,
    )
    data = datasets.Dataset.from_list(rows)
    _train(trl.GRPOTrainer(**_load(arguments), args=config, train_dataset=data, reward_funcs=tuner))
    for outcome, count in judge.outcomes.most_common():
        print(f"{count:4} {outcome}")


def _options(arguments: Namespace) -> dict[str, Any]:
    return {
        "output_dir": str(arguments.output),
        "max_steps": arguments.steps,
        "learning_rate": arguments.learning_rate,
        "per_device_train_batch_size": 1,
        "use_cpu": not torch.cuda.is_available(),
        # It trades time for a GPU's memory.
        "activation_checkpointing": torch.cuda.is_available(),
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }


def _load(arguments: Namespace) -> dict[str, Any]:
    # A new adapter's weights are drawn before the trainer seeds anything.
    transformers.set_seed(0)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
        model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model)
        if arguments.adapter:
            model = peft.PeftModel.from_pretrained(model, arguments.adapter, is_trainable=True)
    except (OSError, ValueError, RuntimeError) as error:
        raise Error(f"cannot load the model: {str(error).strip().splitlines()[0]}") from None
    if not tokenizer.chat_template:
        raise Error(f"'{arguments.model}' has no chat template; choose an instruction-tuned model")
    if not arguments.adapter:
        rank = {"r": arguments.rank, "lora_alpha": 2 * arguments.rank}
        config = peft.LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear", **rank)
        model = peft.get_peft_model(model, config)
    return {"model": model, "processing_class": tokenizer}


def _train(trainer: Any) -> None:
    trainer.train()
    trainer.save_model()
    trainer.save_state()
