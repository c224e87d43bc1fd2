"""Folders as transformers and Optimum save them."""

import json
from pathlib import Path

import onnx.parser


def checkpoint(config, graph=None, name="checkpoint", **others):
    """With a `graph` in ONNX's text, it can run. `others` are its JSON files, by their stems."""
    (folder := Path(name)).mkdir()
    if graph:
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17]> graph {graph}')
        onnx.save(model, folder / "model.onnx")
    else:
        (folder / "model.safetensors").touch()
    for stem, content in ({"config": config} | others).items():
        (file := folder / f"{stem}.json").parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(content))
    return name


def headed(architecture, **config):
    return {"architectures": [architecture], "model_type": "any", **config}
