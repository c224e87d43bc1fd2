"""A .caffemodel, written field by field, since there is no Caffe to save one."""

import numpy as np


def varint(number):
    low, rest = number & 127, number >> 7
    return bytes([low | 128]) + varint(rest) if rest else bytes([low])


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def _blob(values):
    array = np.asarray(values, "<f4")
    return field(7, field(1, b"".join(map(varint, array.shape)))) + field(5, array.tobytes())


def caffemodel(**blobs_by_layer):
    return b"".join(
        field(100, field(1, name.encode()) + b"".join(field(7, _blob(each)) for each in blobs))
        for name, blobs in blobs_by_layer.items()
    )
