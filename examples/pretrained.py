"""Splits pretrained models of transformers over a 2x2 mesh, and compares them with PyTorch.

    pip install '.[torch]' transformers
    python examples/pretrained.py
    python examples/pretrained.py FacebookAI/roberta-base facebook/dinov2-small

The models are used as they are. Examples are split along one axis, and weights along the other.
"""

import argparse

import numpy as np
import transformers

import meshir as mi
from meshir import Mesh, P

MODELS = ["google-bert/bert-base-uncased", "google/vit-base-patch16-224", "microsoft/resnet-50"]
SENTENCES = ["A compiler translates one language into another.", "Paris is a city."]


def load(name):
    """The class that the model was saved from, and two examples for it."""
    config = transformers.AutoConfig.from_pretrained(name)
    kind = getattr(transformers, (config.architectures or [""])[0], transformers.AutoModel)
    model = kind.from_pretrained(name, dtype="float32")
    if model.main_input_name == "pixel_values":
        images = np.random.default_rng(0).standard_normal((2, 3, 224, 224), np.float32)
        return model, {"pixel_values": images}
    if model.main_input_name != "input_ids" or config.is_encoder_decoder:
        raise ValueError("it does not read just one text or one image")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return model, dict(tokenizer(SENTENCES, padding=True, return_tensors="np"))


def largest_error(model, inputs, mesh):
    """Splits the examples over "data", and the rows of each matrix or kernel over "model"."""
    fn, weights = mi.from_torch(model)
    specs = {name: P("model") if x.ndim > 1 else P() for name, x in weights.items()}
    split = mi.jit(lambda w, x: fn(w, **x), mesh=mesh, in_specs=(specs, P("data")))
    return mi.check(split, weights, inputs)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", default=MODELS, help="names or folders")
    for name in parser.parse_args().models:
        try:
            model, inputs = load(name)
        except (OSError, ValueError) as error:
            raise SystemExit(f"cannot load {name}: {error}") from None
        error = largest_error(model, inputs, Mesh((2, 2), ("data", "model")))
        print(f"{name} matches PyTorch, with a relative error of {error:.1e}.")


if __name__ == "__main__":
    main()
