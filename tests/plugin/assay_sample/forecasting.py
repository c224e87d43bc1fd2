"""The next value of a series, with a format for its data and its own metric."""

from dataclasses import dataclass
from statistics import fmean
from types import MappingProxyType

import numpy as np

from modelassay.protocols import Contents, DatasetFormat, Metric, Modality, Prepared, Sample


@dataclass(frozen=True)
class Last:
    values: int = 2


class Pipeline:
    def __init__(self, step):
        self._step = step

    def prepare(self, content, span):
        with span("last"):
            return Prepared({"past": np.array(content.split()[-self._step.values :], np.float64)})

    def walk(self, content):
        yield "last", np.array(content.split()[-self._step.values :], np.float64)

    def collate(self, samples):
        return {"past": np.stack([each.tensors["past"] for each in samples])}

    def postprocess(self, outputs, sample):
        return outputs["next"].item()


class Forecasting(Modality):
    contents = Contents("text", "number")
    steps = MappingProxyType({"last": Last})
    default_metrics = ("mape",)

    def outputs(self, preprocessing):
        return ("next",)

    def pipeline(self, preprocessing, tokenizer):
        return Pipeline(preprocessing.steps[0])


def read_series(files):
    """One series a line. Its last value is the label."""
    with files.tree.open(files.name) as stream:
        for number, line in enumerate(stream.read().decode().splitlines(), 1):
            past, _, last = line.rpartition(" ")
            yield Sample(f"line {number}", float(last), past)


MODALITY = Forecasting()
SERIES = DatasetFormat(lambda contents: contents == MODALITY.contents, False, [], [], read_series)
MAPE = Metric(
    version=1,
    value=fmean,
    tally=lambda samples: [abs(each.answer / each.label - 1) for each in samples],
    scale="rate",
    higher_is_better=False,
)
