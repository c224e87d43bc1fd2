"""The cases that run inside the TensorFlow stack."""

import shutil
from pathlib import Path

import keras
import tensorflow as tf
from runtimes import known
from runtimes.cases.frozen_graphs import record_frozen_graphs
from runtimes.cases.recorder import Recorder

from modelassay.runtimes.tensorflow import RUNTIME

recorder = Recorder(RUNTIME)
record = recorder.record
# TensorFlow fixes its threads at the first operation, so a load must come before any model is made.
Path("empty.keras").touch()
record("empty", "keras", "empty.keras", {})

import keras_hub  # noqa: E402


def make_mixer():
    right, left = keras.Input((32,), name="right"), keras.Input((32,), name="left")
    dense = keras.layers.Dense(3, use_bias=False)
    norm = keras.layers.BatchNormalization(epsilon=known.EPSILON, center=False, scale=False)
    model = keras.Model([right, left], keras.layers.Dropout(0.5)(norm(dense(right - 2 * left))))
    dense.set_weights([known.KERNEL])
    norm.set_weights([known.MEAN, known.VARIANCE])
    return model


def save_traced(path, function, owner):
    module = tf.Module()
    module.owner = owner
    specs = [tf.TensorSpec((None, 32), name=name) for name in ("right", "left")]
    module.serve = tf.function(function, input_signature=specs, autograph=False)
    tf.saved_model.save(module, path, signatures=module.serve)
    return path


def make_bert():
    backbone = keras_hub.models.BertBackbone(
        vocabulary_size=known.VOCABULARY,
        max_sequence_length=known.LENGTH,
        hidden_dim=known.WIDTH,
        intermediate_dim=known.WIDTH,
        num_layers=1,
        num_heads=1,
        dropout=0.5,
    )
    model = keras_hub.models.BertTextClassifier(backbone, known.CLASSES, preprocessor=None)
    matrices = [each for each in model.weights if each.name in ("kernel", "embeddings")]
    for variable, weights in zip(matrices, known.BERT.values(), strict=True):
        variable.assign(weights.reshape(variable.shape))
    return model


mixer = make_mixer()
mixer.save("mixer.keras")
mixer.export("exported", verbose=False)
record("keras", "keras", "mixer.keras", known.MIXER_FEEDS)
record("keras-without-suffix", "keras", shutil.copy("mixer.keras", "download"), known.MIXER_FEEDS)
record("saved-model", "saved-model", "exported", known.MIXER_FEEDS)
record("cuda", "saved-model", "exported", known.MIXER_FEEDS, accelerator="cuda")
norm = keras.layers.BatchNormalization()
norm.build((None, 32))
for layer, function in {
    "norm": lambda right, left: norm(right - left, training=True),
    "dropout": lambda right, left: tf.nn.dropout(right - left, 0.5),
}.items():
    record(f"training-{layer}", "saved-model", save_traced(layer, function, norm), known.MIXER_FEEDS)
dropout = keras.layers.Dropout(0.5)
seeds = [each.value for each in dropout.variables]
in_keras = save_traced("keras-dropout", lambda right, left: dropout(right - left, training=True), seeds)
record("training-keras-dropout", "saved-model", in_keras, known.MIXER_FEEDS)
steps = keras.Input((32,), name="right")
recurrent = keras.layers.GRU(3, dropout=0.5)(keras.layers.Reshape((4, 8))(steps))
keras.Model(steps, recurrent).export("recurrent", verbose=False)
record("recurrent", "saved-model", "recurrent", {"right": known.MIXER_FEEDS["right"]})
record_frozen_graphs(recorder, mixer)

bert = make_bert()
bert.save_to_preset("bert")
bert.backbone.save_to_preset("headless")
record("keras-hub", "keras-hub", "bert", known.BERT_FEEDS)
record("headless", "keras-hub", "headless", known.BERT_FEEDS)
Path(shutil.copytree("bert", "random-head"), "task.weights.h5").unlink()
record("random-head", "keras-hub", "random-head", known.BERT_FEEDS)
if record(tuning := "no graph optimisation", "keras", "mixer.keras", known.MIXER_FEEDS, tuning=tuning):
    recorder.results[tuning]["settings"] |= tf.config.optimizer.get_experimental_options()
recorder.save()
