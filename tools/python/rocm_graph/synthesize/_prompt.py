"""What the language model is told, and how its answer is read."""

import json
import re
from collections.abc import Sequence

from rocm_graph.synthesize._chat import Message
from rocm_graph.synthesize._compiler import RIGHT, Description, Kernel, Verdict
from rocm_graph.synthesize._history import Round
from rocm_graph.synthesize._passages import Passage

RECALLED_ROUNDS = 2
RECALLED_CHARACTERS = 12000
DETAIL_CHARACTERS = 3000
# After RX_KERNEL(...), or after a type, which `try` then explains is wrong. A call has neither.
DEFINITION = re.compile(r"(\)|\bvoid)\s*proposal\s*\(")

RULES = """\
You write fast GPU kernels in C++17. Answer with one fenced code block of this form:

```cpp
// param UNROLL: 1 2 4
// blocks: 8192 / (256 * UNROLL)
RX_KERNEL(256, 1) proposal(const float *__restrict__ in0, float *__restrict__ out0) { ... }
```

- `// blocks:` is required. It may use + - * and /, which rounds up.
- On sm_90, `// lds: BYTES` is required if you use LDS.
- Each optional `// param` line declares a constant and its values, which a tuner tries.
- RX_KERNEL takes the threads of a block, and the blocks that should fit one processor.
- Keep the arguments of the current kernel, and write every element of every output.
- Results must be as accurate as the current kernel's for any input, with the same infinities
  and NaNs, and the same bits on every run: use no float atomics.
- There are no HIP headers, threadIdx or __shared__. Use no asm, no backslash, and no # but
  `#pragma unroll`. Mark helper functions RX_DEVICE.
- You have arch::thread(), arch::block(), arch::barrier(), lds<BYTES>() (a U8 pointer, asked for
  once), Vec<T, N>, load<N>(p), store(p, vec), loadOne(p), storeOne(p, x), fma, sqrt, abs,
  math::exp, math::log, math::tanh, math::erf, and all that the current kernel uses."""


def task(description: Description, kernel: Kernel, passages: Sequence[Passage]) -> str:
    time = f"{kernel.modelled_microseconds:.3g} us by a cost model"
    if kernel.microseconds:
        time = f"{kernel.microseconds:.3g} us, measured"
    sections = [
        *(f"## Reference: {passage.source}\n{passage.text}" for passage in passages),
        f"## GPU\n{description.device or description.target}: {json.dumps(description.gpu)}",
        f"## What the kernel computes\n{fenced(kernel.ir, 'mlir')}",
        f"## The current kernel\n{fenced(kernel.code)}",
        f"## Its measurements\nIt takes {time}; the roofline is "
        f"{kernel.roofline_microseconds:.3g} us. It does {kernel.flops:.0f} FLOPs, moves "
        f"{kernel.bytes:.0f} bytes, and uses {kernel.vgprs} vector registers and "
        f"{kernel.lds_bytes} bytes of LDS.",
        f"Write a faster kernel, with the arguments ({kernel.signature})",
    ]
    return "\n\n".join(sections)


def conversation(task: str, earlier: Sequence[Round]) -> list[Message]:
    """Recalls only the best round and the last few, so that the prompt stops growing."""
    answered = [record for record in earlier if record.reply is not None]
    best = [record for record in answered if record.adopted][-1:]
    recalled = {record.round: record for record in best + answered[-RECALLED_ROUNDS:]}
    messages = [Message(role="system", content=RULES), Message(role="user", content=task)]
    for _, record in sorted(recalled.items()):
        code = proposal_in(record.reply or "")
        said = fenced(code) if code else record.reply or "(nothing)"
        messages.append(Message(role="assistant", content=said[:RECALLED_CHARACTERS]))
        advice = "Make it faster still." if record.final.outcome == RIGHT else "Try again."
        messages.append(Message(role="user", content=f"{feedback(record)}\n{advice}"))
    return messages


def feedback(record: Round) -> str:
    verdict = record.final
    if verdict.outcome != RIGHT:
        return _cause(verdict)
    if verdict.microseconds is None:
        return "right, but not adopted: there is no GPU to time it on"
    told = f"right, {'and' if record.adopted else 'but not'} adopted: {_times(verdict)}"
    if verdict.config:
        told += f", with {json.dumps(verdict.config)}"
    if (tuned := record.tuned) and tuned.outcome != RIGHT:
        told += f"; the search of parameters ended in {_cause(tuned)}"
    return told


def win_passage(record: Round) -> Passage:
    source = f"an earlier win for {record.name} on {record.target}"
    return Passage(source, f"It took {_times(record.final)}.\n{fenced(record.final.text)}")


def proposal_in(reply: str) -> str | None:
    """The last whole code block that defines the kernel."""
    found: str | None = None
    block: list[str] | None = None
    for line in reply.splitlines():
        if not line.lstrip().startswith("```"):
            if block is not None:
                block.append(line)
        elif block is None:
            block = []
        else:
            code, block = "\n".join(block), None
            found = code + "\n" if DEFINITION.search(code) else found
    return found


def fenced(code: str, language: str = "cpp") -> str:
    return f"```{language}\n{code.strip()}\n```"


def _cause(verdict: Verdict) -> str:
    return f"{verdict.outcome}: {verdict.detail[:DETAIL_CHARACTERS]}"


def _times(verdict: Verdict) -> str:
    ours = verdict.generated_microseconds
    return (
        f"{verdict.microseconds or 0:.4g} us against {ours or 0:.4g} us for the compiler's kernel"
    )
