import pytest

from modelassay.errors import InputError
from modelassay.spec.catalog import Catalog
from modelassay.spec.check import all_problems
from modelassay.spec.matching import require_enabled
from modelassay.spec.target import Target

TEMPLATES = [
    *("docker-arm64", "docker-gpu", "local-gpu", "local-openvino"),
    *(f"kubernetes-{each}" for each in ("cpu", "arm64", "fpga", "gpu", "power")),
]


@pytest.mark.parametrize(
    ("launcher", "text", "message"),
    [
        ("local", "registry: a.example/b", 'the local launcher has no use for "registry"'),
        ("local", "docker: {python: py}", 'no use for "docker"'),
        ("docker", "kubernetes: {namespace: a}", 'no use for "kubernetes"'),
        ("local", "resources: {cpus: 2}", 'here, use "threads"'),
        ("local", "resources: {nvidia.com/gpu: 1}", 'here, use "threads"'),
        ("docker", "resources:\n  cpu: 2", 'did you mean "cpus"?'),
        ("docker", "resources:\n  cpus: 0", "0.01"),
        ("docker", "resources:\n  memory: 16", "give it a unit"),
        ("docker", "resources:\n  memory: 4Mi", "give at least 64Mi"),
        ("docker", "resources:\n  example.com/fpga: 1", 'list its files in "docker.devices"'),
        ("docker", "resources:\n  nvidia.com/gpu: 1", "models would not use this GPU"),
        ("kubernetes", "resources:\n  example.com/fpga: 0", "0"),
        ("kubernetes", "docker:\n  devices: [/dev/a]", 'a pod gets devices through "resources"'),
        ("kubernetes", "hardware: {labels: {a: b}}\nkubernetes:\n  node_selector:\n    a: c", "keep one"),
        ("kubernetes", "kubernetes:\n  pending_timeout: 600", "give it a unit"),
        ("kubernetes", "kubernetes:\n  s3_endpoint: minio:9000", "must start with https:// or http://"),
        ("docker", "docker:\n  url: ssh://box.example", "must start with unix://"),
        ("docker", "docker:\n  url: tcp://me:hunter2@box.example", "a password here"),
        ("docker", "docker:\n  base_image: My Image", "is not an image"),
        ("docker", "registry: https://a.example", "is not a registry"),
        ("docker", "registry: team", "is not a registry"),
        ("local", "artifacts: gs://bucket", "a folder, or s3://"),
        ("local", "artifacts: s3://key:hunter2@bucket", "with no password"),
        ("local", "hardware:\n  arch: riscv", "x86_64"),
        ("local", "hardware:\n  accelerator: gpu", 'write "cuda"'),
        ("local", "hardware:\n  labels:\n    a: b c", "can't be a label"),
        ("docker", "docker:\n  url: https://box.example?token=hunter2", "or a token"),
        ("local", "slots: 0", "1"),
        ("local", "threads: 0", "0"),
        ("local", "timeout: 30", "give it a unit"),
        ("local", "stacks:\n  pytorch: nothing", 'unknown stack "nothing"'),
        ("local", "stacks:\n  pytorch: onnxruntime-1.32", "is for onnxruntime"),
    ],
)
def test_a_fault_is_placed_at_its_line(tmp_path, problems, launcher, text, message):
    """Each text ends with the line at fault."""
    lines = ["kind: target", "name: t", f"launcher: {launcher}", *text.split("\n")]
    (tmp_path / "t.yaml").write_text("\n".join([*lines, "description: last"]))
    (problem,) = problems()
    place, _, said = problem.partition(": ")
    assert place == f"t.yaml:{len(lines)}"
    assert message in said
    assert "hunter2" not in said


def test_the_examples_are_valid_as_written(reference):
    files = [reference / f"examples/more/{name}.yaml" for name in ("docker-cpu", "cluster-gpu")]
    catalog = Catalog([], files)
    assert all_problems(catalog, paths=True, within=files) == []
    docker, cluster = (catalog.in_file(Target, file).manifest for file in files)
    assert (docker.resources.cpus, docker.resources.memory, docker.arch) == (1, "4Gi", None)
    assert (cluster.devices, cluster.slots, cluster.arch) == ({"nvidia.com/gpu": 1}, 4, "x86_64")
    assert cluster.labels == {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_is_off_until_it_is_extended_and_enabled(write, catalog, problems, name):
    write("mine", "target", extends=name, enabled=True)
    template, mine = (catalog().find(Target, each).manifest for each in (name, "mine"))
    with pytest.raises(InputError, match=f'"extends: {name}" and "enabled: true"'):
        require_enabled(template)
    own = {"name", "extends", "enabled"}
    assert require_enabled(mine).model_dump(exclude=own) == template.model_dump(exclude=own)
    assert problems() == []


@pytest.mark.parametrize(
    ("resources", "devices"),
    [({}, {"nvidia.com/gpu": 1}), ({"nvidia.com/mig-1g.10gb": 2}, {"nvidia.com/mig-1g.10gb": 2})],
)
def test_cuda_asks_for_one_gpu_unless_others_are_named(write, catalog, resources, devices):
    hardware = {"arch": "AArch64", "accelerator": "CUDA"}
    write("t", "target", launcher="kubernetes", hardware=hardware, resources=resources)
    target = catalog().find(Target, "t").manifest
    assert (target.devices, target.arch) == (devices, "arm64")


def test_paths_are_relative_to_the_file_that_wrote_them(write, catalog, tmp_path):
    files = {"docker": {"dockerfile": "Dockerfile"}, "kubernetes": {"pod_template": "pod.yaml"}}
    write("theirs/parent", "target", launcher="kubernetes", artifacts="store", **files)
    write("mine/child", "target", extends="parent")
    target = catalog("mine", "theirs").find(Target, "child").manifest
    assert [target.artifacts, target.docker.dockerfile, target.kubernetes.pod_template] == [
        str(tmp_path / "theirs" / name) for name in ("store", "Dockerfile", "pod.yaml")
    ]
