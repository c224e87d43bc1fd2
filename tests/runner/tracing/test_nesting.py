from hypothesis import given
from hypothesis import strategies as st

from modelassay.analysis.tracing.trace_formats import chrome_trace, otlp_trace
from modelassay.analysis.tracing.traces import Track
from modelassay.profiles import KernelCall, Layer, LayerCall, QueryProfile, outermost
from modelassay.runner.spans import Span
from modelassay.runner.tracing.nesting import Nester
from support.traces import read_chrome, read_otlp

NOW = 1_798_000_000_123_456_789
stretches = st.lists(st.tuples(st.integers(-20, 1020), st.integers(1, 400)), max_size=8)


def call(start, duration, name="layer"):
    return LayerCall(Layer(name, "Add"), start, duration)


def exported(query, runner_skew=0):
    nester, start = Nester(), NOW + runner_skew
    layer_pass = {"level": "layer", "start": start, "duration": 1200}
    layer_pass["queries"] = [nester.nest(Span("predict", start + 100, 1000), query)]
    tracks = [Track(Span("trace", NOW - 50, 5000), 0, trace={"passes": [layer_pass]} | nester.tables())]
    return read_chrome(b"".join(chrome_trace("run", tracks))), read_otlp(b"".join(otlp_trace("run", tracks)))


def test_only_the_outermost_operators_are_layers():
    calls = [call(0, 10, "conv2d"), call(0, 9), call(2, 8), call(10, 0, "view"), call(10, 5, "relu")]
    assert [each.layer.name for each in outermost(calls)] == ["conv2d", "relu"]


@given(
    stretches,
    stretches,
    st.sampled_from([None, 7]),
    st.integers(-(10**12), 10**12),
    st.integers(-(10**10), 10**10),
)
def test_whatever_the_clocks_say_every_span_lies_in_its_parent(
    layers, kernels, stream, profiler_skew, runner_skew
):
    origin = NOW + profiler_skew
    calls = outermost(call(origin + start, duration) for start, duration in layers)
    launched = [
        KernelCall("kernel", "", origin + start, duration, origin + start, stream)
        for start, duration in kernels
    ]
    slices, spans = exported(QueryProfile(origin, 1000, calls, launched), runner_skew)
    assert [parent.name for span, parent in spans if span.name == "layer"] == ["predict"] * len(calls)
    assert all(each["parent"] for each in slices if each["cat"] in ("pass", "step"))
    for span, parent in spans[1:]:
        if not (stream and span.name == "kernel"):
            assert parent.start_time_unix_nano <= span.start_time_unix_nano
            assert span.end_time_unix_nano <= parent.end_time_unix_nano


def test_a_gpus_kernel_belongs_to_its_launcher_and_not_to_the_layer_beside_it():
    calls = [call(NOW + 100, 100, "launcher"), call(NOW + 300, 500, "later")]
    slices, spans = exported(
        QueryProfile(NOW + 100, 1000, calls, [KernelCall("gemm", "", NOW + 400, 300, NOW + 150, 7)])
    )
    [kernel] = (each for each in slices if each["name"] == "gemm")
    assert (kernel["args"], kernel["parent"], float(kernel["dur"])) == ({"layer": "launcher"}, None, 0.3)
    assert [parent.name for span, parent in spans if span.name == "gemm"] == ["launcher"]
