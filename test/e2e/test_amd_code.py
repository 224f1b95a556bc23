"""The AMD code report's model on loops whose cycles are plain, and our code under that model."""

import json
import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from benchmarks.amd_code import model, ours, rows
from benchmarks.amd_code.__main__ import RESULTS
from benchmarks.amd_code.disassembly import Kernel, parse
from benchmarks.amd_code.machine import MACHINES
from benchmarks.amd_code.problems import PROBLEMS
from benchmarks.compiler import Compiler

GFX942 = MACHINES["gfx942"]
PROBLEM = {problem.name: problem for problem in PROBLEMS}
MFMA = "v_mfma_f32_16x16x16_f16 v[4:7], v[8:9], v[10:11], v[4:7]"
# 1,024 bytes take 32 cycles, and then 600 more.
LOAD = ["global_load_dwordx4 v[12:15], v1, s[0:1]", "s_waitcnt vmcnt(0)"]


def kernel_of(*lines, threads=256):
    """One such block fills a compute unit's LDS."""
    listing = "\n".join(f"0 <{line[:-1]}>:" if line[-1] == ":" else f"\t{line}" for line in lines)
    return Kernel(threads, 64, 64 << 10, 0, *parse(listing + "\n\ts_endpgm"))


def loop(body, count=8, name="L0", counter="s20"):
    end = [f"s_add_i32 {counter}, {counter}, 1", f"s_cmpk_lt_i32 {counter}, {count:#x}"]
    return [f"s_mov_b32 {counter}, 0", f"{name}:", *body, *end, f"s_cbranch_scc1 {name}"]


def matrix_share(*lines, threads=256):
    work = model.Work(lambda cost: cost.flops / 1e6)
    return model.time_main_loop(GFX942, kernel_of(*lines, threads=threads), work)["matrix_share"]


@pytest.mark.parametrize(
    ("beside", "share"),
    [
        ([], 1),
        (["v_add_f32_e32 v2, v2, v3"] * 3, 1),
        (["v_add_f32_e32 v2, v2, v3"] * 7, 1 / 2),
        (["v_pk_add_f32 v[2:3], v[2:3], v[2:3]"], 16 / 20),
        (["v_exp_f32_e32 v2, v2"], 16 / 20),
        # Four waves ask for 64 cycles of LDS.
        (["ds_write_b128 v1, v[12:15]"], 16 / 64),
    ],
)
def test_what_overlaps_a_matrix_instruction(beside, share):
    assert matrix_share(*loop([MFMA, *beside] * 64)) == pytest.approx(share, abs=0.02)


def test_a_second_wave_hides_a_load():
    body = loop([*LOAD, *[MFMA] * 64])
    assert matrix_share(*body) == pytest.approx(1024 / (1024 + 632), abs=0.02)
    assert matrix_share(*body, threads=512) > 0.9


def test_waves_take_turns_if_half_pass_one_more_barrier():
    body = loop([*LOAD, "s_barrier", *[MFMA] * 64, "s_barrier"])
    stagger = [
        "v_cmp_lt_u32_e32 vcc, 0xff, v0",
        "s_and_saveexec_b64 s[22:23], vcc",
        "s_cbranch_execz L1",
        "s_barrier",
        "L1:",
        "s_or_b64 exec, exec, s[22:23]",
    ]
    assert matrix_share(*body, threads=512) == pytest.approx(2048 / (2048 + 856), abs=0.02)
    assert matrix_share(*stagger, *body, threads=512) > 0.98


def test_nested_loops_are_followed():
    kernel = kernel_of(*loop([MFMA, *loop([MFMA] * 2, 5, "L1", "s21")], 3))
    assert model.issued_flops(GFX942, kernel) == 4 * 3 * (1 + 5 * 2) * 2 * 16**3


def test_a_loop_that_only_data_ends_is_followed_once():
    again = ["s_mov_b32 s22, 0", "v_cmp_lt_f32_e32 vcc, v2, v3", "s_cbranch_vccz L2", "s_branch L1"]
    kernel = kernel_of("s_mov_b32 s22, 1", "L1:", *loop([MFMA], 5), *again, "L2:")
    assert model.issued_flops(GFX942, kernel) == 4 * 5 * 2 * 16**3


@pytest.mark.parametrize("name", ["gemm-fp16", "gemm-fp32", "convolution-fp16", "attention-fp16"])
def test_main_loops_are_level_with_the_peers(tools, tmp_path, name):
    problem = PROBLEM[name]
    path = ours.write_model(problem, tmp_path)
    launches = ours.compile_model(
        Compiler(tools.parent), path, "gfx942", problem.precision, tmp_path
    )
    best = min(
        row["cycles"]
        for row in json.loads(RESULTS.read_text())["rows"]
        if row["problem"] == name and row["compiler"] in rows.PEERS
    )
    _, timing = rows.time_ours(GFX942, problem, launches)
    assert timing["cycles"] <= 1.03 * best


def test_halves_are_read_without_bank_conflicts(tools, tmp_path):
    path = ours.write_model(PROBLEM["convolution-fp16"], tmp_path)
    traffic = ours.count_traffic(Compiler(tools.parent), path, "gfx942", "fp16")
    (main,) = (counted for name, counted in traffic.items() if name.startswith("conv"))
    assert main["lds_conflict_share"] == 0
    assert main["line_use"] > 0.8


def test_windows_on_the_smallest_mfma(tools, rocm_graph, tmp_path):
    graph = """g (float[16, 1, 130, 130] x, float[6, 1, 3, 3] w) => (float[16, 6, 128, 128] y) {
      y = Conv(x, w)
    }"""
    path = tmp_path / "window.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}'), path)
    *_, (_, kernel) = ours.compile_model(Compiler(tools.parent), path, "gfx942", "fp32", tmp_path)
    assert any("mfma_f32_4x4x1" in instruction.opcode for instruction in kernel.instructions)
    rocm_graph("verify", path, "--target", "gfx942", "--sample-blocks")


def with_few_registers(folder, registers):
    """A clang that gives no kernel more."""
    clang = folder / f"clang-{registers}"
    limit = f"s/((global,/((global, amdgpu_num_vgpr({registers}),/"
    clang.write_text(f'#!/bin/sh\necho >> {clang}.calls\nsed "{limit}" | clang-22 "$@"\n')
    clang.chmod(0o755)
    return clang


@pytest.mark.parametrize(("registers", "status"), [(128, 0), (32, 1)])
def test_a_kernel_that_spills_is_scheduled_again(tools, tmp_path, registers, status):
    """Where no schedule fits, the report names the kernel."""
    clang = with_few_registers(tmp_path, registers)
    path = ours.write_model(PROBLEM["gemm-fp16"], tmp_path)
    flags = ["--targets=gfx1100", "--flags=--precision fp16", f"--build={tools.parent}"]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.amd_code", path, *flags],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"ROCM_GRAPH_CLANG": str(clang)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert ("gfx1100, gemm_" in done.stdout) == (status == 1)
    assert Path(f"{clang}.calls").read_text().count("\n") > 1
