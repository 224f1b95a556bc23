"""Prints attention graphs for fuse-attention.test, one function a case."""

SPREAD = "at affine_map<(b, i, j) -> (b, i)> : !rows to !scores"
SQUARE = "at affine_map<(b, i, j) -> (i, j)>"


def softmax(axis=2, spread=SPREAD):
    return f"""
      %top = rx.reduce max %s along [{axis}] : !scores to !rows
      %tops = rx.view %top {spread}
      %shifted = arith.subf %s, %tops : !scores
      %power = math.exp %shifted : !scores
      %sum = rx.reduce add %power along [{axis}] : !scores to !rows
      %sums = rx.view %sum {spread}
      %p = arith.divf %power, %sums : !scores"""


def constant(name, value):
    return f"%{name} = arith.constant dense<{value}> : !scores\n"


def positions(predicate, rows="i"):
    """%keep, from a comparison of the key's position with the row's."""
    return f"""
      %n = rx.iota : tensor<LONGxi64>
      %i = rx.view %n at affine_map<(b, i, j) -> ({rows})> : tensor<LONGxi64> to !ints
      %j = rx.view %n at affine_map<(b, i, j) -> (j)> : tensor<LONGxi64> to !ints
      %keep = arith.cmpi {predicate}, %j, %i : !ints\n"""


def table(kind, rows):
    return f"""
      %table = arith.constant dense<{rows}> : tensor<3x3x{kind}>
      %mask = rx.view %table {SQUARE} : tensor<3x3x{kind}> to tensor<2x3x3x{kind}>\n"""


NINF = "0xFF800000"
HIDE = "%s = arith.select %keep, %dots, %fill : !flags, !scores"
SCALE = "%s = arith.mulf %dots, %c : !scores"
ADD_MASK = "%s = arith.addf %dots, %mask : !scores"
RELU = "\n" + constant("zero", 0.0) + "%p = arith.maximumf %s, %zero : !scores"


def case(name, work, *, m=512, d=64, weights="p", keys="%k", extra=""):
    text = f"""
    func.func @{name}(%q: !heads, %k: !heads, %v: !heads, %bias: !scores, %drop: tensor<2x{m}xi1>)
        -> (!heads{", !scores" if extra else ""}) {{
      %w = rx.weight "w" : !heads
      %dots = rx.contract %q [0, 1, 3], {keys} [0, 2, 3] : !heads, !heads to !scores
      {work}
      %o = rx.contract %{weights} [0, 1, 3], %v [0, 3, 2] : !scores, !heads to !heads
      return %o{extra and f", {extra}"} : !heads{", !scores" if extra else ""}
    }}"""
    types = {"scores": f"{m}x{m}xf32", "flags": f"{m}x{m}xi1", "ints": f"{m}x{m}xi64"}
    for alias, shape in {**types, "rows": f"{m}xf32", "heads": f"{m}x{d}xf32"}.items():
        text = text.replace(f"!{alias}", f"tensor<2x{shape}>")
    print(text.replace("LONG", str(2 * m)).replace("SIZE", str(m)))


plain = constant("c", 0.125) + SCALE + softmax()
causal = positions("sle") + constant("fill", NINF) + HIDE
case("scale", plain)
case("negative_scale", constant("c", -0.125) + SCALE + softmax())
case("bias", "%s = arith.addf %bias, %dots : !scores" + softmax())
case("unknown_slope", "%s = arith.mulf %bias, %dots : !scores" + softmax())
case("long_causal", causal + softmax(), m=65536)
case("causal_relu", causal + RELU)
case("finite_fill", positions("sle") + constant("fill", -1.0e9) + HIDE + softmax())
case("positive_fill_under_relu", positions("sle") + constant("fill", 1.0) + HIDE + RELU)
case("steep_mask", positions("sle", "i * 2") + constant("fill", NINF) + HIDE + softmax())
case(
    "window",
    constant("zero", 0.0)
    + f"""%mask = rx.view %zero at affine_map<(b, i, j) -> (b, i, j)>
            where affine_map<(b, i, j) -> (i - j + 2, j - i + 99)> else ({NINF} : f32)
            : !scores to !scores\n"""
    + ADD_MASK
    + softmax(),
    m=8192,
)
sloped = f"[[0.0, {NINF}, {NINF}], [-1.0, 0.0, {NINF}], [-2.0, -1.0, 0.0]]"
case("bias_inside_band", table("f32", sloped) + ADD_MASK + softmax(), m=3)
holed = table("i1", "[[1, 0, 0], [1, 1, 0], [1, 0, 1]]") + constant("fill", NINF)
case("hole_inside_band", holed + HIDE.replace("%keep", "%mask") + softmax(), m=3)
guard = "\n" + constant("zero", 0.0) + "{}\n%g = arith.select %bad, %zero, %p : !flags, !scores"
case("nan_guard", plain + guard.format("%bad = arith.cmpf uno, %p, %p : !scores"), weights="g")
rows = "%bad = rx.view %drop at affine_map<(b, i, j) -> (b, i)> : tensor<2xSIZExi1> to !flags"
case("row_guard", plain + guard.format(rows), weights="g")
case("other_guard", plain + guard.format("%bad = arith.cmpf olt, %p, %bias : !scores"), weights="g")
across = SPREAD.replace("(b, i)>", "(b, j)>")
case("softmax_over_queries", constant("c", 0.125) + SCALE + softmax(1, across))
case("weights_are_returned", plain, extra="%p")
case("dots_are_returned", plain, extra="%dots")
case("keys_are_weights", plain, keys="%w")
case("deep_heads", plain, d=1024)
case("slower_if_fused", plain, m=4096, d=128)
case("too_large_for_memory", plain, m=32768, d=128)
