"""Each reader as a function of bytes, with sound inputs to start from. They write in the current folder."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnx
import pyarrow
from google.protobuf.message import DecodeError
from pydantic import ValidationError

from fuzz.drafts import draft_readers
from fuzz.replies import reply_readers
from modelassay.artifacts.sources import Place, Sources
from modelassay.artifacts.trees import FolderTree
from modelassay.datasets.class_lists import listed_classes
from modelassay.datasets.labels import match_labels
from modelassay.datasets.options import FileOptions
from modelassay.datasets.shards import content_of, read_index
from modelassay.datasets.spelling import canonical_label
from modelassay.drafting.data import Data
from modelassay.drafting.file_facts import read_facts
from modelassay.errors import InputError, ManifestError
from modelassay.external.scoring import score
from modelassay.importers.conversion import convert
from modelassay.pipeline.planning import configured_names
from modelassay.prediction.inputs import Reader
from modelassay.protocols import Attachment
from modelassay.reproduction.bundle import read_bundle
from modelassay.runs import search_terms
from modelassay.runtimes import (
    gguf_file,
    jax_file,
    mxnet_file,
    onnx_file,
    openvino_file,
    prototxt,
    tflite_file,
)
from modelassay.runtimes.onnx_outline import outline
from modelassay.shipping.folder import OutputFolder
from modelassay.spec import catalog
from modelassay.spec.check import all_problems
from modelassay.spec.dataset import Dataset
from modelassay.spec.document import read_documents
from modelassay.spec.formula import read_formula
from modelassay.spec.options import ScoreOptions
from modelassay.spec.pod_template import read_pod_template
from modelassay.spec.source import Source
from modelassay.store.store import Store
from modelassay.tasks.common.detection.data_drafts import yolo_keys
from modelassay.tasks.common.rasters import as_png
from modelassay.tasks.retrieval.trec_runs import read_run
from modelassay.workspace import Workspace
from support import gguf_files, legacy
from support.beir import write_beir
from support.colours import write_channel_means
from support.data_files import (
    arrow,
    coco,
    idx,
    json_lines,
    npy,
    npz,
    pack,
    parquet,
    photo,
    squad,
    voc,
    workbook,
    write,
)
from support.parts import ROOT

FILE = Path("input")
PIXELS, LABELS = np.arange(12, dtype=np.uint8).reshape(2, 2, 3), np.uint8([1, 0])
CLASSES = {"label": {"names": ["O", "B-PER"]}}
PHOTOS = {"cat/a_1.jpg": b"A", "dog/é_2.jpg": b"B" * 99, "__MACOSX/._a": b""}
# Each has the columns of every task.
TABLES = [
    'Title,\n\ntext,label,text1,text2,words,question,context,image\n"a, ""b""",1,c,d,e,f,g,a.jpg\n',
    "text\tlabel\ttext1\ttext2\twords\tquestion\tcontext\timage\ncafé\t0\tc\td\te\tf\tg\ta.jpg\r\n",
]
ROW = {"text": "a", "text1": "b", "text2": "c", "words": ["d"], "question": "e", "context": "f"}
CELLS = [["Title"], ["text", "label"], ["a", 1], ["b", True]]
JSON_TABLES = [
    '[{"text": "a", "label": ["x"]}]',
    '{"text": {"0": "a"}, "label": {"0": 1}}',
    '{"0": {"text": "a", "label": 1}}',
    '{"columns": ["text", "label"], "data": [["a", 1]]}',
    '{"text": ["a"], "label": [1]}',
    '[["text", "label"], ["a", 1]]',
    '{"n": 1, "rows": [{"text": "a", "_task_hash": 1, "answer": "accept", "accept": ["x"]}]}',
    '[{"data": {"text": "a"}, "annotations": [{"result": [{"value": {"choices": ["x"]}}]}]}]',
]
NETWORK = """input: "data" input_shape { dim: [1, 3, 8, 8] } # a comment
layer { name: "cut" type: "Slice" bottom: "data" top: "a" top: "b" slice_param { slice_point: 1 } }
layer < name: 'fc' type: INNER_PRODUCT bottom: "a" top: "fc" include { phase: TEST } >
"""
POD = """kind: Pod
metadata: {labels: {day: 2024-01-02}}
spec:
  priority: 10
  containers: [{name: runner, env: [{name: A, value: "1"}], stdin: true}]
"""
SWEEP = """kind: sweep
name: s
models: ["resnet-50*"]
targets: [local-cpu]
matrix: {batch_size: [1, 4], threads: [1]}
exclude: [{batch_size: 4}]
regressions: {accuracy: 0.5%, speed: 10%}
schedule: "0 2 * * *"
"""


def _sources():
    return Sources(Workspace(Path("home").absolute()))


def _dataset(task, data_format, source=FILE, **fields):
    manifest = {"kind": "dataset", "name": "d", "task": task, "format": data_format, "source": str(source)}
    dataset = Dataset.model_validate(manifest | fields)

    def read(content, file=FILE):
        write(file, content)
        with _sources() as sources:
            index = read_index(dataset, sources)
            for sample in index.samples[:50]:
                if not isinstance(sample.label, Attachment):
                    json.dumps(sample.label, allow_nan=False)
                if sample.content is not None or index.tree.holds(sample.id):
                    content_of(sample, index.tree)

    return read


def _label_lines(content):
    write("rows.csv", "text\na\nb\n")
    _dataset("text-classification", "table", "rows.csv", labels=str(FILE))(content)


def _beir(name, content):
    write_beir("beir", {"q": "a"}, {"a": "b"}, {"q": {"a": 1}})
    _dataset("retrieval", "beir", "beir")(content, file=f"beir/{name}")


def _tables(label, **columns):
    row = ROW | {"label": label, "image": "a.jpg"} | columns
    return [*TABLES, json_lines(row), parquet(CLASSES, **{key: [each] for key, each in row.items()})]


@cache
def _shipped(file):
    return read_documents(file)


def _manifest(content):
    def read(file):
        return (_shipped if file.is_relative_to(catalog.SHIPPED) else read_documents)(file)

    folder = Path(write("mine/m.yaml", content)).parent.resolve()
    # Reading the shipped ones again would take most of the time.
    with patch.object(catalog, "read_documents", read):
        if problems := all_problems(catalog.Catalog([folder]), paths=True, within=[folder]):
            raise ManifestError(*problems)


def _legacy(content):
    for document in read_documents(write(FILE.absolute(), content)):
        convert(document).text(Path.cwd()).encode()


def _classes(content):
    with _sources() as sources:
        names = listed_classes(Source(source=str(write(FILE, content))), sources)
    for used, dataset in ((names, None), (["0", "1"], names), (["cat"], names)):
        with suppress(InputError):
            match_labels(set(map(canonical_label, used)), dataset, ["cat", "dog", *names[2:]], {})


def _predictions(content, task=None):
    workspace = Workspace(Path("home").absolute())
    options = ScoreOptions(file=str(write(FILE, content)), task=task)
    score(options, workspace, Store(workspace.database_url()))


def _inputs(content):
    Reader("sentence-similarity", {}, FileOptions()).read([write(FILE, content), "b"])


def _contents(content):
    write("shipped/contents.json", content)
    OutputFolder("shipped")


def _formula(content):
    with suppress(ValueError):
        read_formula(content.decode(errors="replace"))


def _prompt(content):
    row = ROW | {"choices": ["x", "y"], "label": 1}
    write("asked.jsonl", json_lines(*(row | {"question": each} for each in "ab")))
    with suppress(ValidationError):
        prompt = content.decode(errors="replace")
        _dataset("multiple-choice", "table", "asked.jsonl", prompt=prompt, examples=1)(b"")


def _legacy_manifests():
    masked = legacy.DETECTOR.replace("    boxes_", "    masks_layer: detection_masks\n    boxes_")
    on_caffe2 = legacy.CLASSIFIER.replace("TensorFlow", "Caffe2").replace("graph_", "weights_")
    on_mxnet = legacy.CLASSIFIER.replace("TensorFlow", "MXNet").replace("net/prob", "1")
    return [
        legacy.CLASSIFIER,
        on_mxnet.replace("  graph_path:", "  weights_path: net.params\n  graph_path:"),
        on_caffe2.replace(".pb", ".onnx"),
        *(masked.replace("boundingbox", kind) for kind in ("instancesegment", "semanticsegment", "image")),
        legacy.DETECTOR,
    ]


def _config(content):
    write("checkpoint/config.json", content)
    match_labels({"0"}, None, configured_names(Place(FolderTree(Path("checkpoint")))), {})


def _data_yaml(content):
    write("data.yaml", content)
    with _sources() as sources:
        yolo_keys(
            Data(Source(source=str(Path("data.yaml").resolve())), {}, (), sources, FileOptions()), "tensors"
        )


def _tflite_metadata(content):
    write(FILE, content)
    read_facts(Place(FolderTree(Path()), FILE.name), "tflite")


def _openvino_metadata(content):
    write(FILE.with_name("metadata.yaml"), content)
    read_facts(Place(FolderTree(Path()), FILE.name), "openvino-ir")


def _onnx(content):
    write(FILE, content)
    onnx_file.select(FolderTree(Path()), FILE.name)
    onnx_file.signature(FolderTree(Path()), FILE.name)
    onnx_file.stated_outputs(FolderTree(Path()), FILE.name)


def _outline(content):
    """The onnx package judges it too: a file parses whole if its outline does, and differs only in values."""

    def parsed(serialised):
        try:
            model = onnx.load_model_from_string(serialised)
        except DecodeError:
            return None
        for tensor in onnx_file.tensors_in(model):
            for field in ("raw_data", "float_data", "double_data"):
                tensor.ClearField(field)
        model.DiscardUnknownFields()
        return model.SerializeToString()

    whole, outlined = parsed(content), parsed(b"".join(outline(io.BytesIO(content))))
    # Damage inside the values that are skipped is left to the runtime.
    assert whole is None or outlined == whole
    _onnx(content)
    onnx_file.quantizes_by_batch(FILE)


def _heavy_models():
    """Each has values that are long enough for an outline to skip."""
    tensors = [
        onnx.helper.make_tensor("w", kind, [1024], np.ones(1024))
        for kind in (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
    ]
    for tensor in (*tensors, onnx.numpy_helper.from_array(np.ones(1024, np.float32), "w")):
        for is_constant in (False, True):
            model = onnx.load("m.onnx")
            if is_constant:
                model.graph.node.append(onnx.helper.make_node("Constant", [], ["w"], value=tensor))
            else:
                model.graph.initializer.append(tensor)
            yield model.SerializeToString()


def _openvino(content):
    write(FILE, content)
    write(FILE.with_suffix(".bin"), b"")
    for read in (openvino_file.select, openvino_file.signature, openvino_file.stated_outputs):
        read(FolderTree(Path()), FILE.name)


def _saved(name):
    return [(ROOT / "tests/runtimes/files" / name).read_bytes()]


def _zipped(read, members, name):
    """A change to a zip file's bytes seldom gets past its checksums, so this changes a member."""
    return (lambda content: read(pack(members | {name: content}))), [members[name]]


def _in_zip(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def bundle_readers(bundle):
    def read(content):
        read_bundle(write(FILE, content))

    members = _in_zip(bundle)
    return {"bundle": (read, [bundle])} | {name: _zipped(read, members, name) for name in members}


def readers():
    """By name: the function, and its sound inputs."""
    for name in ("photos/a.jpg", "clips/a.wav", "clips/1/1-2-3.flac", "inputs/a.npy"):
        write(name, "")
    write("labels.idx", idx(LABELS))
    write_channel_means(Path("m.onnx"))
    arrays = npz(x=PIXELS, label=LABELS)
    images, tensors = _dataset("image-classification", "npz"), _dataset("tensors", "npz")
    texts, table = _dataset("text-classification", "table"), TABLES[0].encode()
    columns = pyarrow.table({"text": ["a", "b"], "label": pyarrow.array(["x", "y"]).dictionary_encode()})
    xlsx, ods = (workbook(kind, data=CELLS) for kind in ("xlsx", "ods"))
    write("boxed/a.jpg", photo())
    shipped = [file.read_text() for file in catalog.manifest_files(catalog.SHIPPED)]
    scales = {"top1": "share", "perplexity": "positive"}
    found = {
        "manifest": (_manifest, [*shipped, SWEEP]),
        "legacy": (_legacy, _legacy_manifests()),
        "pod": (lambda content: read_pod_template(write(FILE, content)), [POD]),
        "predictions": (
            _predictions,
            [
                "label,prediction,score\n1,1,0.9\n0,0,0.2\n0,1,0.6\n1,0,0.4\n",
                "a,b,a_pred,b_pred,p_a,p_b\n1,1,1,0,90%,20%\n0,0,0,1,10%,60%\n0,1,0,1,5%,70%\n",
                "id,label,prediction\n1,a|b,a\n2,b,b\n3,,a|b\n",
                'label,probability\n1,"[0.1, 0.9]"\n0,"[0.8, 0.2]"\n',
                "text;target;pred\na;1,5;2\nb;2,5;2\nc;3;4\n",
                json_lines(*({"label": name, "p_a": 0.25, "p_b": 0.75} for name in "abab")),
            ],
        ),
        "predicted-texts": (
            partial(_predictions, task="text-generation"),
            [
                json_lines({"label": ["a", "b"], "prediction": "a", "label_details": {"metrics": ["bleu"]}}),
                "reference,output\na b,a b\nc,\n",
            ],
        ),
        "inputs": (_inputs, ["é\r\n"]),
        "contents": (_contents, ['{"written_by_modelassay": {"model.onnx": "00"}}']),
        "formula": (_formula, ["-sqrt(sum(a * 2)) / percentile(abs(b), 90) + roc_auc(a, b)"]),
        "prompt": (_prompt, ['{{"a": {text}}} {question}\n{choices}']),
        "generation": (
            _dataset("text-generation", "table"),
            [*_tables(["a", "b"]), json_lines({"text": "a", "label": "It is 1,000.\n#### 1000"})],
        ),
        "last-word": (_dataset("last-word", "table"), [json_lines({"text": "a b c"})]),
        "texts": (texts, _tables(1)),
        "json": (texts, JSON_TABLES),
        "compressed": (
            texts,
            [
                *(each.compress(table) for each in (gzip, bz2, lzma)),
                pyarrow.compress(table, "zstd", asbytes=True),
            ],
        ),
        "encoded": (_dataset("text-classification", "table", encoding="shift_jis"), [TABLES[0]]),
        "arrow": (texts, [arrow(columns), arrow(columns, compression="lz4"), arrow(columns, stream=True)]),
        "workbook": (texts, [xlsx, ods, workbook("xls", data=CELLS)]),
        "xlsx-sheet": _zipped(texts, _in_zip(xlsx), "xl/worksheets/sheet1.xml"),
        "ods-content": _zipped(texts, _in_zip(ods), "content.xml"),
        "voc": (
            partial(_dataset("object-detection", "voc", "boxed", labels="voc"), file="voc/a.xml"),
            [voc(("nut", 10, 20, 40, 60, 0))],
        ),
        "yolo": (
            partial(
                _dataset("object-detection", "yolo", "boxed", labels="yolo", classes=["nut"]),
                file="yolo/a.txt",
            ),
            ["0 0.5 0.5 0.2 0.4\n0 0.1 0.1 0.5 0.1 0.3 0.6\n"],
        ),
        "yolo-masks": (
            partial(
                _dataset("instance-segmentation", "yolo", "boxed", labels="yolo", classes=["nut"]),
                file="yolo/a.txt",
            ),
            ["0 0.1 0.1 0.5 0.1 0.3 0.6\n"],
        ),
        "data-yaml": (
            _data_yaml,
            ["path: .\nval: boxed\nnames: {0: nut}\n", "val: [../boxed]\nnames: [a]\n"],
        ),
        "coco-masks": (
            _dataset("instance-segmentation", "coco", "photos", labels=str(FILE)),
            [
                coco(
                    {"segmentation": each},
                    images=[{"id": 7, "file_name": "a.jpg", "width": 50, "height": 60}],
                )
                for each in (
                    [[10, 20, 40, 20, 20, 50]],
                    {"size": [60, 50], "counts": [2990, 4, 6]},
                    {"size": [60, 50], "counts": "^m246"},
                )
            ],
        ),
        "tflite-metadata": _zipped(_tflite_metadata, {"meta.txt": b"{'names': {0: 'nut'}}"}, "meta.txt"),
        "openvino-metadata": (
            _openvino_metadata,
            ["author: Ultralytics\ntask: classify\nimgsz: [8, 8]\nnames: {0: nut}\nargs: {nms: true}\n"],
        ),
        "numbered": (
            _dataset("text-classification", "table", columns={"text": "1", "label": "2"}),
            ['"a, b",1\nc,0\nd,1\n', "a\t1\nb\t0\n"],
        ),
        "scores": (_dataset("sentence-similarity", "table"), _tables(2.5)),
        "features": (_dataset("tabular-regression", "table"), [*_tables(2.5), ";a;label\n0;1,5;2\n1;;3\n"]),
        "class-sets": (_dataset("text-multi-label", "table"), [*_tables([0, 1, 1]), *_tables("['a', 'b']")]),
        "class-columns": (
            _dataset("text-multi-label", "class-columns", classes=["a", "b"]),
            ["text,a,b\nx,1,0\ny,TRUE,1\n", json_lines({"text": "x", "a": 1, "b": False})],
        ),
        "tags": (_dataset("token-classification", "table", classes=["O", "B-PER"]), _tables([1])),
        "answers": (_dataset("question-answering", "table"), _tables({"text": ["a"]})),
        "photo-table": (
            _dataset("image-classification", "table", columns={"group": "text"}),
            _tables("cat", image={"bytes": None, "path": "a.jpg"}),
        ),
        "parquet": (
            partial(_dataset("text-classification", "parquet", "set", include="*"), file="set/a.parquet"),
            [parquet(CLASSES, text=["a", "b"], label=[0, 1])],
        ),
        "image-list": (
            _dataset("image-classification", "image-list", "photos", labels=str(FILE)),
            ["# a list\na.jpg 1\nsub\\b c.JPEG\ttench, Tinca\n", 'file;label\n"a.jpg";"1,0"\n'],
        ),
        "coco": (
            _dataset("object-detection", "coco", "photos", labels=str(FILE)),
            [coco({}, {"iscrowd": 1})],
        ),
        **{
            f"beir-{Path(name).stem}": (partial(_beir, name), [seed])
            for name, seed in (
                ("corpus.jsonl", '{"_id": "a", "title": "é", "text": "b"}\n{"_id": 7, "text": ""}\n'),
                ("queries.jsonl", '{"_id": "q", "text": "a", "metadata": {}}\n'),
                ("qrels/test.tsv", "query-id\tcorpus-id\tscore\nq\ta\t2\n"),
            )
        },
        "trec-run": (
            lambda content: read_run(
                FolderTree(Path()), Path(write(FILE, content)).name, {"q"}, {"a", "b c"}
            ),
            ["q Q0 a 1 0.5 bm25\nq\tQ0\tb%20c\t2\t-1e3\tbm25\n"],
        ),
        "choices": (
            _dataset("multiple-choice", "table", prompt="{text} {question} {choices}", examples=1),
            [
                json_lines(*(ROW | {"question": each, "choices": ["x", "y"], "label": 1} for each in "ab")),
                "text,question,choices,label\nt,a,\"['x', 'y']\",B\nt,b,\"{'text': [1, 2.5]}\",a\n",
            ],
        ),
        "choice-columns": (
            _dataset("multiple-choice", "table", columns={"choices": "a+b+c"}),
            ["question,a,b,c,label\nq,x,y,,y\n"],
        ),
        "label-lines": (_label_lines, ["1\r\n0\n"]),
        "hellaswag": (
            _dataset("multiple-choice", "hellaswag"),
            [
                json_lines(
                    {
                        "activity_label": "a",
                        "ctx_a": "[header] b",
                        "ctx_b": "",
                        "endings": ["c", "d"],
                        "label": 1,
                    }
                )
            ],
        ),
        "squad": (_dataset("question-answering", "squad"), [squad()]),
        "text": (_dataset("language-modelling", "text"), ["é\r\n".encode("utf-16")]),
        "conll": (
            _dataset("token-classification", "conll", classes=["O", "B-PER"]),
            ["-DOCSTART- -X- O\n\nZoë NN B-PER\n# # O\n", '"a"\t1\n\nb\t0\n'],
        ),
        "conll-u": (
            _dataset("token-classification", "conll", columns={"words": "2", "label": "3"}),
            ["# newdoc\n# text = del\n1-2\tdel\t_\n1\tde\tADP\n2\tel\tDET\n"],
        ),
        "transcripts": (
            _dataset("speech-recognition", "transcripts", "clips", labels=str(FILE)),
            ["a ONE TWO\n1-2-3|three\n", '"a.wav"\t"one, two"\n'],
        ),
        "idx": (
            _dataset("image-classification", "idx", labels="labels.idx"),
            [idx(PIXELS), gzip.compress(idx(PIXELS))],
        ),
        "npz": (images, [arrays]),
        "npz-images": _zipped(images, _in_zip(arrays), "x.npy"),
        "npz-labels": _zipped(tensors, _in_zip(arrays), "label.npy"),
        "file-pairs": (
            partial(_dataset("tensors", "file-pairs", "inputs", labels="targets"), file="targets/a.npy"),
            [npy([0.5, 2])],
        ),
        "masks": (
            partial(
                _dataset("semantic-segmentation", "file-pairs", "inputs", labels="masks"), file="masks/a.png"
            ),
            [as_png(PIXELS[..., 0], bytes(range(48))), as_png(PIXELS[..., 0].astype(np.uint16) * 99)],
        ),
        "archive": (
            _dataset("image-classification", "class-folders"),
            [pack(PHOTOS, kind) for kind in ("zip", "tar", "targz", "tarbz2", "tarxz")],
        ),
        "file-names": (
            _dataset("image-classification", "file-names", pattern=r"_(?P<label>\d+)\.", member="dog"),
            [pack(PHOTOS)],
        ),
        "classes": (_classes, ["cat\ndog\nn01440764 tench, Tinca tinca\n", '"a, b",\n1.0e+00,\n']),
        "config": (_config, ['{"id2label": {"0": "a", "1": "b"}}', '{"label_names": ["a", "b"]}']),
        "onnx": (_onnx, [Path("m.onnx").read_bytes()]),
        "onnx-outline": (_outline, list(_heavy_models())),
        "tflite": (lambda content: tflite_file.read_network(content, "net"), _saved("means.tflite")),
        "gguf": (
            lambda content: gguf_file.read_header(io.BytesIO(content), "m").other_use,
            [gguf_files.header()],
        ),
        "openvino": (_openvino, _saved("means.xml")),
        "jax": (lambda content: jax_file.read_function(content, "net"), _saved("means.jax")),
        "mxnet": (
            lambda content: mxnet_file.read_symbol(io.BytesIO(content), "net"),
            _saved("means-symbol.json"),
        ),
        "prototxt": (
            lambda content: prototxt.read_network(prototxt.text_of(content, "net"), "net"),
            [NETWORK],
        ),
        "search": (
            lambda content: search_terms.parse(content.decode(errors="surrogateescape"), scales),
            ['resnet "a b" top1>=75% claimed.top1<0.8 model!="r*" p90_ms<5e1 perplexity=20'],
        ),
    }
    return {
        name: (read, [each.encode() if isinstance(each, str) else each for each in seeds])
        for name, (read, seeds) in (found | draft_readers() | reply_readers()).items()
    }
