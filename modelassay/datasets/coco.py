"""Photos with boxes, in COCO's JSON."""

import math
from collections.abc import Iterator
from pathlib import PurePosixPath

from modelassay.datasets.reading import reading_json
from modelassay.protocols import DatasetFiles, DatasetFormat, Json, Sample


def _box(annotation: Json, classes: dict[object, str]) -> Json:
    box, which = [float(each) for each in annotation["bbox"]], f"the annotation {annotation.get('id')}"
    if len(box) != 4 or not all(map(math.isfinite, box)) or min(box[2:]) < 0:
        raise ValueError(f"the bbox of {which} is not x, y, width and height")
    if annotation["category_id"] not in classes:
        raise ValueError(f'{which} has the category {annotation["category_id"]}, which "categories" lacks')
    return {"class": classes[annotation["category_id"]], "box": box, "crowd": bool(annotation.get("iscrowd"))}


def _read(files: DatasetFiles) -> Iterator[Sample]:
    assert files.labels
    with reading_json(*files.labels, "COCO's") as content:
        classes = {each["id"]: str(each["name"]).strip() for each in content["categories"]}
        boxes: dict[object, list[Json]] = {each["id"]: [] for each in content["images"]}
        if len(boxes) < len(content["images"]) or len(classes) < len(content["categories"]):
            raise ValueError("two images or two categories have one id")
        for annotation in content["annotations"]:
            if annotation["image_id"] not in boxes:
                raise ValueError(
                    f'an annotation is of the image {annotation["image_id"]}, which "images" lacks'
                )
            boxes[annotation["image_id"]].append(_box(annotation, classes))
        for image in content["images"]:
            path = PurePosixPath(image["file_name"].replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts:
                raise ValueError(f"{path} leaves the dataset's folder")
            size = [int(image[side]) for side in ("height", "width") if image.get(side)]
            yield Sample(str(path), {"boxes": boxes[image["id"]], "size": size if size[1:] else None})


COCO = DatasetFormat(lambda each: each.label == "boxes", True, ["labels"], [], _read)
