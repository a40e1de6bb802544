"""SmolLM2-135M-Instruct, by Hugging Face, as a GGUF file that real servers can load.

It proves servers, streaming and parsing. It is far too small to say anything about skill.
"""

import json
import struct
from pathlib import Path

import gguf
import numpy
from huggingface_hub import snapshot_download

_HUB_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
_NORMAL_TOKEN, _CONTROL_TOKEN = 1, 3


def write_gguf(target):
    source = Path(snapshot_download(_HUB_NAME, allow_patterns=["*.json", "model.safetensors"]))
    config = json.loads((source / "config.json").read_text())
    writer = gguf.GGUFWriter(target, "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, config, json.loads((source / "tokenizer.json").read_text()))
    _add_weights(writer, config, (source / "model.safetensors").read_bytes())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def _add_tokenizer(writer, config, tokenizer):
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(
        [_CONTROL_TOKEN if n in special else _NORMAL_TOKEN for n in range(len(vocabulary))]
    )
    writer.add_token_merges(
        [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(Path(__file__).with_name("tools.jinja").read_text())  # with tools


def _add_weights(writer, config, data):
    (header_size,) = struct.unpack_from("<Q", data)
    tensors = json.loads(data[8 : 8 + header_size])
    tensors.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in tensors.items():
        start, end = tensor["data_offsets"]
        halves = numpy.frombuffer(data, "<u2", (end - start) // 2, 8 + header_size + start)
        values = (halves.astype("<u4") << 16).view("<f4").reshape(tensor["shape"])  # from bfloat16
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the rotary halves
            values = (
                values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            )
        stored_as = names.get_name(name, try_suffixes=(".weight",))
        if values.ndim == 1:
            writer.add_tensor(stored_as, values)
        else:
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(stored_as, gguf.quants.quantize(values, kind), raw_dtype=kind)
