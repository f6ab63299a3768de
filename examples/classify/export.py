"""Exports an image classifier for classify.c, with its labels and its preparation of the image."""

import argparse
import json
from pathlib import Path

import torch
import transformers

# The centre is all that is kept, so a longer strip is cut before it is enlarged.
MOST_ASPECT_RATIO = 8


def centre(image: torch.Tensor, height: int, width: int) -> torch.Tensor:
    """With slices, the export would fix whether they take the whole side."""
    image = image.index_select(0, torch.arange(height) + (image.shape[0] - height) // 2)
    return image.index_select(1, torch.arange(width) + (image.shape[1] - width) // 2)


class Classifier(torch.nn.Module):  # type: ignore[misc]
    """From bytes of [height, width, 3] to logits, by the steps of ConvNextImageProcessor."""

    def __init__(self, name: str) -> None:
        super().__init__()
        path = transformers.utils.cached_file(name, "preprocessor_config.json")
        steps = json.loads(Path(path).read_bytes())
        size = steps.get("size")
        self.side: int = size.get("shortest_edge", 0) if isinstance(size, dict) else size
        if not steps.get("crop_pct") or steps.get("resample") != 3 or not 0 < self.side < 384:
            raise SystemExit(f"{name} does not prepare images as ResNet does: bicubic, then a crop")
        self.resized_side = int(self.side / steps["crop_pct"])
        self.mean = torch.tensor(steps["image_mean"])
        self.std = torch.tensor(steps["image_std"])
        self.model = transformers.AutoModelForImageClassification.from_pretrained(name).float()

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        short = torch.sym_min(*pixels.shape[:2])
        kept = [torch.sym_min(each, MOST_ASPECT_RATIO * short) for each in pixels.shape[:2]]
        image = centre(pixels, *kept).float()[None].permute(0, 3, 1, 2)
        height, width = (self.resized_side * each // short for each in kept)
        # Pillow rounds to bytes after each side. The export would rule out a single row.
        for size in ((torch.sym_max(kept[0], 2), width), (height, width)):
            image = torch.nn.functional.interpolate(image, size, mode="bicubic", antialias=True)
            image = (image + 0.5).floor().clamp(0, 255)
        image = centre(image[0].permute(1, 2, 0), self.side, self.side) / 255
        return self.model(((image - self.mean) / self.std).permute(2, 0, 1)[None]).logits[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the .pt2 file to write")
    parser.add_argument("--model", default="microsoft/resnet-50", help="a name or a folder")
    args = parser.parse_args()

    classifier = Classifier(args.model).eval()
    pixels = torch.zeros(300, 400, 3, dtype=torch.uint8)
    varying = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    program = torch.export.export(classifier, (pixels,), dynamic_shapes=(varying,))
    labels = [label for _, label in sorted(classifier.model.config.id2label.items())]
    torch.export.save(program, args.output, extra_files={"labels.txt": "\n".join(labels)})


if __name__ == "__main__":
    main()
