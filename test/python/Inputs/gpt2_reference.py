"""Saves logits from the transformers library, so that the tests need no PyTorch.

python gpt2_reference.py distilbert/distilgpt2 distilgpt2.npz 37
"""

import sys

import numpy as np
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPT = "The quick brown fox jumps over the"

name, path, stride = sys.argv[1:]
model, tokenizer = AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
tokens = tokenizer(PROMPT, return_tensors="pt").input_ids
logits = model(tokens).logits[0].detach().numpy()
# From the end, since the last shard is the short one.
words = np.arange(logits.shape[1])[:: -int(stride)]
text = tokenizer.decode(model.generate(tokens, max_new_tokens=6, do_sample=False)[0])
np.savez(path, prompt=PROMPT, tokens=tokens[0], words=words, logits=logits[:, words], text=text)
