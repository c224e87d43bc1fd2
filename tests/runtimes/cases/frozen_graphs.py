"""Graphs frozen as TensorFlow 1 and 2 do it. These cases run inside the TensorFlow stack."""

from pathlib import Path

import tensorflow as tf
from runtimes import known
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

v1 = tf.compat.v1


def _normalised(scores, is_training):
    given = {} if is_training else {"mean": known.MEAN, "variance": known.VARIANCE}
    images = tf.reshape(scores, [-1, 1, 1, 3])
    result = v1.nn.fused_batch_norm(
        images, [1.0] * 3, [0.0] * 3, **given, epsilon=known.EPSILON, is_training=is_training
    )
    return tf.reshape(result[0], [-1, 3])


def _switched(default):
    """Both modes in one graph, as tf.layers and slim make it."""

    def head(scores):
        training = v1.placeholder_with_default(default, (), "training")
        return tf.cond(
            training,
            lambda: tf.nn.dropout(_normalised(scores, True), 0.5),
            lambda: _normalised(scores, False),
        )

    return head


def _session_graph(head, *, freeze=True):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        right, left = (v1.placeholder(tf.float32, (None, 32), name) for name in ("right", "left"))
        kernel = v1.Variable(known.KERNEL, name="kernel")
        tf.identity(head(tf.identity(right - 2 * left, "mixed") @ kernel), "scores")
        session.run(kernel.initializer)
        if not freeze:
            return graph.as_graph_def()
        frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["scores"])
    for node in frozen.node:
        node.device = "/job:worker/device:GPU:3"
    return frozen


def _traced(function):
    specs = [tf.TensorSpec((None, 32), name=name) for name in ("right", "left")]
    concrete = tf.function(function, autograph=False).get_concrete_function(*specs)
    return convert_variables_to_constants_v2(concrete).graph.as_graph_def()


def record_frozen_graphs(recorder, mixer):
    def record(case, graph, feeds=known.MIXER_FEEDS, **request):
        Path("frozen.pb").write_bytes(graph.SerializeToString())
        recorder.record(case, "frozen-graph", "frozen.pb", feeds, **request)

    def by_moments(scores):
        return tf.nn.batch_normalization(scores, *tf.nn.moments(scores, [0]), None, None, known.EPSILON)

    record("frozen-graph", plain := _session_graph(lambda scores: _normalised(scores, False)))
    record("frozen-keras", _traced(lambda right, left: mixer([right, left], training=False)))
    mixed = {"mixed:0": known.MIXER_FEEDS["right"] - 2 * known.MIXER_FEEDS["left"]}
    record("frozen-from-within", plain, mixed, input_names=["mixed:0"])
    record("frozen-to-within", plain, output_names=["mixed"])
    record("frozen-misspelt", plain, output_names=["score"])
    record("frozen-backwards", plain, input_names=["scores"], output_names=["mixed"])
    record("frozen-norm", _session_graph(lambda scores: _normalised(scores, True)))
    record("frozen-moments", _session_graph(by_moments))
    record("frozen-dropout", _session_graph(lambda scores: tf.nn.dropout(scores, 0.5)))
    record("unfrozen", _session_graph(lambda scores: scores, freeze=False), output_names=["scores"])
    recorder.record("no-graph", "frozen-graph", "exported/saved_model.pb", {})
    record("frozen-conditional", _session_graph(_switched(False)))
    record("frozen-conditional-training", _session_graph(_switched(True)))
    v1.disable_control_flow_v2()
    record("frozen-switched", _session_graph(_switched(False)))
    record("frozen-switched-training", _session_graph(_switched(True)))
    # As in the detectors of TensorFlow 1.
    looped = _session_graph(lambda scores: tf.map_fn(lambda row: _normalised(row, False)[0], scores))
    record("frozen-loop", looped)
    v1.enable_control_flow_v2()
