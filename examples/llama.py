"""Chats with a Llama model of transformers, split over devices by the model's own `tp_plan`.

    pip install '.[torch]' transformers
    python examples/llama.py "What is the capital of France?"
    mpiexec -n 3 python examples/llama.py --backend mpi "What is the capital of France?"

The cache of keys and values is split by heads, and donated, so each step updates it in place.
"""

import argparse
import fnmatch
import os

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Cache, StaticLayer

import meshir as mi
from meshir import Mesh, P

HEADS = P(None, "model")


class Decoder(torch.nn.Module):
    """Reads `tokens`, which begin at `start`. Gives the next token's logits and the new cache."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, cache, tokens, start):
        state = Cache(layers=[StaticLayer(keys.shape[2]) for keys, _ in cache])
        for layer, (keys, values) in zip(state.layers, cache, strict=True):
            layer.lazy_initialization(keys, values)
            layer.keys, layer.values = keys.clone(), values.clone()
            layer.cumulative_length = start.clone()
        logits = self.model(tokens[None], cache=state, use_cache=True, logits_to_keep=1).logits
        return logits[0, 0], [(layer.keys, layer.values) for layer in state.layers]


def weight_spec(name, plan):
    """A linear layer's weight has a row for each output, and an embedding one for each token."""
    owner, _, kind = name.rpartition(".")
    style = next((style for key, style in plan.items() if fnmatch.fnmatch(owner, key)), "")
    if style.startswith(("colwise", "embedding_rowwise")):
        return P("model")
    return P(None, "model") if style.startswith("rowwise") and kind == "weight" else P()


def generate(model, prompt, count, mesh, backend=None):
    """Yields the logits of each next token, and goes on with the likeliest."""
    decoder, weights = mi.from_torch(Decoder(model))
    specs = {name: weight_spec(name.removeprefix("model."), model.tp_plan) for name in weights}
    weights = mi.device_put(weights, mesh, specs, backend=backend)
    step = mi.jit(decoder, mesh=mesh, out_specs=(P(), HEADS), donate_argnums=1, backend=backend)

    config = model.config
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    empty = np.zeros((1, config.num_key_value_heads, len(prompt) + count, width), np.float32)
    layers = config.num_hidden_layers
    cache = mi.device_put([(empty, empty)] * layers, mesh, [HEADS] * layers, backend=backend)

    # The prompt is compiled as one program, and all later steps as another.
    tokens, start = np.array(prompt), 0
    for _ in range(count):
        logits, cache = step(weights, cache, tokens, start)
        yield logits
        tokens, start = np.asarray(logits).argmax(keepdims=True), start + len(tokens)


def largest_error(model, prompt, logits):
    """Against one pass of PyTorch over all the tokens."""
    tokens = torch.tensor([[*prompt, *logits[:-1].argmax(1)]])
    with torch.no_grad():
        return np.abs(model(tokens).logits[0, len(prompt) - 1 :].numpy() - logits).max()


def encode(tokenizer, text):
    if tokenizer.chat_template is None:
        return tokenizer.encode(text)
    chat = [{"role": "user", "content": text}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("prompt", nargs="?", default="What does a compiler do?")
    default = "HuggingFaceTB/SmolLM2-135M-Instruct"
    parser.add_argument("--model", default=default, help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=40, help="the most to add")
    parser.add_argument("--devices", type=int, default=3, help="under MPI, the number of ranks")
    parser.add_argument("--backend", choices=["threads", "mpi", "jax"])
    parser.add_argument("--check", action="store_true", help="compare the logits with PyTorch's")
    options = parser.parse_args()
    if min(options.tokens, options.devices) < 1:
        parser.error("--tokens and --devices must be at least 1")
    return options


def main():
    options = parse_options()
    try:
        model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
        tokenizer = AutoTokenizer.from_pretrained(options.model)
    except (OSError, ValueError) as error:
        raise SystemExit(f"cannot load {options.model}: {error}") from None
    if not model.tp_plan or not hasattr(model.config, "num_key_value_heads"):
        raise SystemExit(f"{options.model} is a {model.config.model_type}, not like Llama")
    if not (prompt := encode(tokenizer, options.prompt)):
        raise SystemExit("the prompt is empty")

    # Without an accelerator, JAX has one device unless it is asked for more.
    os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(options.devices))
    rows, ends = [], [tokenizer.eos_token_id, *np.ravel(model.generation_config.eos_token_id)]
    mesh = Mesh(options.devices, "model")
    for logits in generate(model, prompt, options.tokens, mesh, options.backend):
        rows.append(np.asarray(logits))
        if rows[-1].argmax() in ends:
            break
    if logits.devices[0] == 0:
        print(tokenizer.decode(np.argmax(rows, 1), skip_special_tokens=True))
        if options.check:
            error = largest_error(model, prompt, np.array(rows))
            print(f"The logits differ from PyTorch's by at most {error:.1e}.")


if __name__ == "__main__":
    main()
