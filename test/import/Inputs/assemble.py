"""assemble.py FOLDER: writes NAME.onnx beside each NAME.onnxtxt, as it stands, valid or not."""

import sys
from pathlib import Path

import onnx

HEADER = '<ir_version: 10, opset_import: ["" : 20]>\n'

for path in Path(sys.argv[1]).rglob("*.onnxtxt"):
    text = path.read_text()
    model = onnx.parser.parse_model(text if text.startswith("<") else HEADER + text)
    path.with_suffix(".onnx").write_bytes(model.SerializeToString())
