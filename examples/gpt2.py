"""Continues a prompt with GPT-2, split over devices by tensor parallelism.

    pip install huggingface_hub safetensors tokenizers
    python examples/gpt2.py "The capital of France is"
    mpiexec -n 4 python examples/gpt2.py --backend mpi "The capital of France is"

The model is plain NumPy. Only `weight_specs` says anything about devices.
"""

import argparse
import json
import math
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from rich.console import Console
from rich.progress import track
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import meshir as mi
from meshir import Mesh, P

FILES = ["config.json", "model.safetensors", "tokenizer.json"]


def normalize(x, weights, epsilon):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt(x.var(-1, keepdims=True) + epsilon) * weights["w"] + weights["b"]


def gelu(x):
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def attend(x, layer):
    q, k, v = (np.einsum("sd,dhe->hse", x, layer[n]["w"]) + layer[n]["b"][:, None] for n in "qkv")
    scores = q @ k.swapaxes(1, 2) / math.sqrt(q.shape[-1])
    scores = np.where(np.tril(np.ones_like(scores, bool)), scores, -np.inf)
    scores = np.exp(scores - scores.max(-1, keepdims=True))
    attended = scores / scores.sum(-1, keepdims=True) @ v
    return np.einsum("hse,hed->sd", attended, layer["out"]["w"]) + layer["out"]["b"]


def hidden_states(weights, tokens, epsilon):
    x = weights["words"][tokens] + weights["places"][: len(tokens)]
    for layer in weights["layers"]:
        x = x + attend(normalize(x, layer["before_attention"], epsilon), layer)
        h = normalize(x, layer["before_mlp"], epsilon) @ layer["up"]["w"] + layer["up"]["b"]
        x = x + gelu(h) @ layer["down"]["w"] + layer["down"]["b"]
    return normalize(x, weights["last"], epsilon)


def logits(weights, tokens, epsilon):
    return hidden_states(weights, tokens, epsilon) @ weights["words"].T


def next_token(weights, tokens, length, epsilon):
    """The likeliest token after the first `length`. The causal mask hides those that follow."""
    return (weights["words"] @ hidden_states(weights, tokens, epsilon)[length - 1]).argmax()


def weight_specs(layers):
    """Splits the vocabulary, the heads and the MLP's hidden layer. None needs to divide evenly."""
    columns, rows = {"w": P(None, "model"), "b": P("model")}, {"w": P("model"), "b": P()}
    layer = dict.fromkeys(["q", "k", "v", "up"], columns) | dict.fromkeys(["out", "down"], rows)
    layer |= dict.fromkeys(["before_attention", "before_mlp"], P())
    return {"words": P("model"), "places": P(), "last": P(), "layers": [layer] * layers}


def arrange(tensors, config):
    """Names the checkpoint's tensors as the model does, and gives the heads a dimension."""
    tensors = {name.removeprefix("transformer."): value for name, value in tensors.items()}
    width, heads = config["n_embd"], config["n_head"]

    def pair(name):
        return {"w": tensors[f"{name}.weight"], "b": tensors[f"{name}.bias"]}

    def layer(prefix):
        fused, out = pair(f"{prefix}.attn.c_attn"), pair(f"{prefix}.attn.c_proj")
        w, b = fused["w"].reshape(width, 3, heads, -1), fused["b"].reshape(3, heads, -1)
        return {name: {"w": w[:, i], "b": b[i]} for i, name in enumerate("qkv")} | {
            "out": out | {"w": out["w"].reshape(heads, -1, width)},
            "up": pair(f"{prefix}.mlp.c_fc"),
            "down": pair(f"{prefix}.mlp.c_proj"),
            "before_attention": pair(f"{prefix}.ln_1"),
            "before_mlp": pair(f"{prefix}.ln_2"),
        }

    return {
        "words": tensors["wte.weight"],
        "places": tensors["wpe.weight"],
        "last": pair("ln_f"),
        "layers": [layer(f"h.{i}") for i in range(config["n_layer"])],
    }


def load(model):
    """The configuration, weights and tokenizer of a folder, or of a model on Hugging Face."""
    folder = Path(model if Path(model).is_dir() else snapshot_download(model, allow_patterns=FILES))
    config = json.loads((folder / "config.json").read_bytes())
    if config.get("model_type") != "gpt2":
        raise ValueError(f"its model_type is {config.get('model_type')!r}, not 'gpt2'")
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise ValueError(f"it has no {missing[0]}")
    tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8-sig"))
    # From version 1.0 on, a tokenizer must be compiled before it is used.
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    return config, arrange(load_file(folder / "model.safetensors"), config), tokenizer


def place(weights, specs, mesh, backend):
    """Copies the weights to the devices once, so that no call has to."""
    copy = mi.jit(lambda w: w, mesh=mesh, in_specs=(specs,), out_specs=specs, backend=backend)
    return copy(weights)


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("prompt", nargs="?", default="A compiler is a program that")
    parser.add_argument("--model", default="openai-community/gpt2", help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=20, help="how many to add")
    parser.add_argument("--devices", type=int, default=4, help="under MPI, the number of ranks")
    parser.add_argument("--backend", choices=["threads", "mpi"])
    return parser.parse_args()


def main():
    options = parse_options()
    try:
        config, weights, tokenizer = load(options.model)
    except (OSError, ValueError) as error:
        raise SystemExit(f"cannot load {options.model}: {error}") from None
    prompt = list(tokenizer.encode(options.prompt).ids) or [config["bos_token_id"]]
    room = config["n_positions"] - len(prompt)
    if not 0 <= options.tokens <= room:
        raise SystemExit(f"the prompt leaves room for {max(room, 0)} tokens, not {options.tokens}")

    mesh = Mesh((options.devices,), ("model",))
    weights = place(weights, weight_specs(config["n_layer"]), mesh, options.backend)
    predict = mi.jit(
        next_token, mesh=mesh, out_specs=P(), static_argnames="epsilon", backend=options.backend
    )

    # One length for all steps, so that the model is compiled once.
    tokens = np.array(prompt + [0] * options.tokens)
    console = Console(stderr=True, quiet=weights["words"].devices[0] != 0)
    for length in track(range(len(prompt), len(tokens)), "Writing", console=console):
        tokens[length] = int(predict(weights, tokens, length, config["layer_norm_epsilon"]))
    if not console.quiet:
        print(tokenizer.decode(tokens.tolist()))


if __name__ == "__main__":
    main()
