"""Predictions from counts."""

from modelassay.store.records import Prediction


def pairs_of(counts):
    """Each key is three letters: the label, the baseline's answer and the candidate's."""
    cells = [cell for cell, count in counts.items() for _ in range(count)]
    return [
        tuple(Prediction(str(index), f"{index:064}", label, [answer], [1.0], "") for answer in answers)
        for index, (label, *answers) in enumerate(cells)
    ]
