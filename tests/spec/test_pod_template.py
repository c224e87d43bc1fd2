import pytest

from modelassay.errors import ManifestError
from modelassay.spec.check import all_problems
from modelassay.spec.pod_template import read_pod_template

POD = """kind: Pod
metadata:
  annotations: {since: 2024-01-02T03:04:05Z, 2024-13-45: =}
spec:
  automountServiceAccountToken: false
  securityContext: {runAsUser: 1000}
  containers:
    - env: [{name: A, value: "1"}]
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "pod.yaml").write_bytes(text.encode(encoding))
        return read_pod_template(tmp_path / "pod.yaml")

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(POD, "utf-8"), (f"---\n{POD}---\n", "utf-8-sig"), (POD.replace("\n", "\r\n"), "utf-16")],
    ids=["plain", "dashes", "windows"],
)
def test_values_are_typed_as_kubectl_types_them(read, text, encoding):
    assert read(text, encoding) == {
        "kind": "Pod",
        "metadata": {"annotations": {"since": "2024-01-02T03:04:05Z", "2024-13-45": "="}},
        "spec": {
            "automountServiceAccountToken": False,
            "securityContext": {"runAsUser": 1000},
            "containers": [{"env": [{"name": "A", "value": "1"}]}],
        },
    }


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("kind: Job\nspec: {}", "1: a pod template is one object"),
        ("kind: Pod", "1: a pod template is one object"),
        ("kind: Pod\nspec: {}\n---\nkind: Secret", "1: a pod template is one object"),
        ("kind: Pod\nspec:\n  containers: [{name: a}, {name: b}]", "3: list one container at most"),
        ("kind: Pod\nspec:\n  containers:\n    - runner", "4: a container holds keys"),
        ("kind: Pod\nspec: {priority: 0x_}", "1: a value can't be given to Kubernetes"),
        ("kind: Pod\nspec: {priority: .inf}", "1: a value can't be given to Kubernetes"),
        ("kind: Pod\nmetadata: mine\nspec: {}", '2: "metadata" holds keys'),
        ("kind: Pod\nspec: {}\nspec: {}", '3: "spec" is already given'),
    ],
)
def test_faults_are_placed(read, text, problem):
    with pytest.raises(ManifestError, match=f"^pod.yaml:{problem}"):
        read(text)


def test_a_template_may_lie_among_the_manifests(read, write, catalog, tmp_path):
    write("t", "target", launcher="kubernetes", kubernetes={"pod_template": "pod.yaml"})

    def problems():
        return [str(each) for each in all_problems(catalog(), paths=True, within=[tmp_path])]

    assert problems() == ["t.yaml:5: pod.yaml doesn't exist; a path is relative to its manifest"]
    read(POD)
    assert problems() == []
    (tmp_path / "pod.yaml").write_text("kind: Pod")
    assert problems() == ['pod.yaml:1: a pod template is one object, with "kind: Pod" and a "spec"']
