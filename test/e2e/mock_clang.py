#!/usr/bin/env python3
"""Stands in for clang, so that the mock GPU can run kernels, and tests can plant faults in them.

Beside each code object it builds a host library. `plan.json`, next to this file's copy, lists
[pattern, microseconds, fault]: the first pattern found in a kernel's text sets what it takes, and
what is wrong with it. Every build adds a line to `builds.log`.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
FIRST = "rx::arch::thread() == 0 && rx::arch::block() == 0"
PROBE_ARGUMENTS = {"rx_poison": 3, "rx_read": 4}
FAULTS = {
    "silent": "return;",
    "skips an element": f"if ({FIRST}) return;",
    "strays": f"if ({FIRST}) const_cast<float *>(out0)[-1] = 0;",
    "crashes": "__builtin_abort();",
    "hangs": 'for (;;) __asm__ volatile("");',
    "faults": "if (rx::arch::thread() == 0) return; rx::arch::barrier();",
}


def clang(source, *flags):
    code = subprocess.run(["clang-22", *flags], input=source.encode()).returncode
    if code:
        sys.exit(code)


def count_parameters(source, kernel):
    return re.search(rf" {kernel}\((.*?)\) {{", source, re.S)[1].count(",") + 1


def main():
    source, flags = sys.stdin.read(), sys.argv[1:]
    if (HERE / "broken").exists():
        sys.exit("no space left")
    plan = json.loads((HERE / "plan.json").read_text())
    with (HERE / "builds.log").open("a") as log:
        print(flags[0], file=log)
    head, *kernels = source.split("\nnamespace rx {\nstruct ")
    # Emptying the caches would take the emulator minutes.
    planted = head.replace("  U32 sum = 0;\n#pragma unroll 4", "  return;\n  U32 sum = 0;")
    # Each kernel's microseconds, and its number of arguments.
    facts = {
        name: (0, PROBE_ARGUMENTS.get(name, 6))
        for name in re.findall(r"\brx_(?:poison|read|compare_\w+)", head)
    }
    for kernel in kernels:
        microseconds, fault = next(rule for pattern, *rule in plan if re.search(pattern, kernel))
        if fault == "does not build":
            sys.exit("planted error")
        if fault == "builds forever":
            (HERE / "stuck.pid").write_text(str(os.getpid()))
            time.sleep(100)
        if fault == "is off":
            kernel = kernel.replace("math::tanh(", "1.0001f * math::tanh(")
        start = "using Index = Config::Index;\n"
        planted += "\nnamespace rx {\nstruct " + kernel.replace(
            start, start + FAULTS.get(fault, "")
        )
        name = kernel.split("_config")[0]
        facts[name] = microseconds, count_parameters(source, name)
    for name in re.findall(r"^RX_KERNEL\(.*?\) (\w+)\(I64 \*sizes", source, re.M):
        facts[name] = 0, count_parameters(source, name)
    if flags[0] != "-xhip":
        return clang(planted, *flags)

    for name, (microseconds, arguments) in facts.items():
        planted += f'extern "C" {{ float microseconds_{name} = {microseconds}; }}\n'
        planted += f'extern "C" {{ int arguments_{name} = {arguments}; }}\n'
    # Kernels are the same from test to test, so their builds are kept.
    store = Path(os.environ["MOCK_CLANG_STORE"])
    device = Path(os.environ["MOCK_CLANG_HEADERS"])
    emulator = [path.read_text() for path in sorted(device.glob("emulator/*.h"))]
    key = hashlib.sha256(repr((planted, flags[:-1], emulator)).encode()).hexdigest()
    library, code = store / f"{key}.so", store / f"{key}.hsaco"
    if not code.exists():
        clang(source, *flags)
        staged = store / f"{os.getpid()}"
        host = ["-xc++", "-std=c++20", "-w", "-fPIC", "-shared", "-ffp-contract=off", "-mf16c"]
        clang(
            planted, *host, "-iquote", device, "-include", "emulator/emulator.h", "-", "-o", staged
        )
        staged.replace(library)
        staged.write_bytes(Path(flags[-1]).read_bytes() + bytes(library) + b"\0")
        staged.replace(code)
    Path(flags[-1]).write_bytes(code.read_bytes())


main()
