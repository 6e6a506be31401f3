"""A real llama.cpp server, with SmolLM2 converted from its published weights."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from tests.support.bot_api import eventually

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SERVER = shutil.which("llama-server") or shutil.which(
    "llama-server", path=Path(sys.prefix, "llama/bin")
)
_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


def _add_tokenizer(out, config, tokenizer, template):
    ids, special = tokenizer["model"]["vocab"], {own["id"] for own in tokenizer["added_tokens"]}
    kinds, merges = gguf.TokenType, tokenizer["model"]["merges"]
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(sorted(ids, key=ids.get))
    out.add_token_types([kinds.CONTROL if n in special else kinds.NORMAL for n in range(len(ids))])
    out.add_token_merges([own if isinstance(own, str) else " ".join(own) for own in merges])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(template)


def convert(path):
    folder = Path(snapshot_download(MODEL, allow_patterns=_FILES))
    config, tokenizer, chat = (
        json.loads((folder / name).read_bytes()) for name in _FILES if name.endswith("json")
    )
    head_width = config["hidden_size"] // config["num_attention_heads"]
    out = gguf.GGUFWriter(path, "llama")
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    _add_tokenizer(out, config, tokenizer, chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        weights, kind = tensor.float().numpy(), gguf.GGMLQuantizationType.F32
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring pairs, where transformers rotates a head's two halves.
            halves = weights.reshape(-1, 2, head_width // 2, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        if weights.ndim == 2:
            weights = gguf.quantize(weights, kind := gguf.GGMLQuantizationType.Q8_0)
        out.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights, raw_dtype=kind)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


@contextmanager
def llama_server(folder, *options):
    """Gives its URL."""
    convert(model := folder / "model.gguf")
    command = [SERVER, "--model", model, "--host", "127.0.0.1", "--port", "0", *options]
    with (log := folder / "server.log").open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file)

    def address():
        assert process.poll() is None, log.read_text(errors="replace")
        return re.search(r"listening on (http://\S+)", log.read_text(errors="replace"))

    try:
        yield eventually(address)[1] + "/v1"
    finally:
        process.kill()
        process.wait()
