"""Whisper's decoder, one token at a time for a batch of clips, from which those that have ended can be taken out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from preprocess.models.kernels.transformer import Norm, attention_kernels

_NEGLIGIBLE = 1e-12  # far smaller weights are denormal numbers, which a CPU multiplies slowly


@dataclass
class Memory:
    """One block's keys and values, each (2, clips, heads, steps, width of a head)."""

    audio: Tensor
    text: Tensor


class WhisperDecoder:
    """It shares its weights with transformers' modules, which it is made from."""

    def __init__(self, decoder: Any, dtype: torch.dtype) -> None:
        if decoder.config.activation_function != "gelu" or decoder.config.scale_embedding:
            raise NotImplementedError("its decoder is not built as Whisper's is")
        decoder = decoder.to(dtype)
        self._blocks, self._norm, self._dtype = decoder.layers, Norm(decoder.layer_norm, dtype), dtype
        self._tokens, self._positions = decoder.embed_tokens.weight, decoder.embed_positions.weight
        self._heads, self.most_tokens = decoder.config.decoder_attention_heads, len(self._positions)

    def bytes_for_each_clip(self, steps: int) -> int:
        return int(2 * len(self._blocks) * steps * self._tokens.shape[1] * self._dtype.itemsize)

    def start(self, encoded: Sequence[Tensor], tokens: int) -> list[Memory]:
        """For clips whose encoder states are each (steps, width), with room for so many ``tokens``."""
        memories, size = [], self._tokens.shape[1] // self._heads
        for block in self._blocks:
            audio = self._tokens.new_empty(2, len(encoded), self._heads, len(encoded[0]), size)
            for clip, states in enumerate(encoded):
                for side, layer in enumerate((block.encoder_attn.k_proj, block.encoder_attn.v_proj)):
                    audio[side, clip] = layer(states.to(self._dtype)).view(-1, self._heads, size).transpose(0, 1)
            memories.append(Memory(audio, audio.new_empty(2, len(encoded), self._heads, tokens, size)))
        return memories

    def step(self, tokens: Tensor, position: int, memories: Sequence[Memory]) -> Tensor:
        """The state after each clip's token at ``position``, as (clips, width)."""
        x = self._tokens[tokens] + self._positions[position]
        shape = len(x), self._heads, 1, -1
        with attention_kernels(x):
            for block, memory in zip(self._blocks, memories, strict=True):
                attention, normed = block.self_attn, block.self_attn_layer_norm(x)
                memory.text[0, :, :, position : position + 1] = attention.k_proj(normed).view(shape)
                memory.text[1, :, :, position : position + 1] = attention.v_proj(normed).view(shape)
                x = x + _attend(attention, normed, memory.text[:, :, :, : position + 1])
                x = x + _attend(block.encoder_attn, block.encoder_attn_layer_norm(x), memory.audio)
                x = x + block.fc2(functional.gelu(block.fc1(block.final_layer_norm(x))))
        return self._norm(x)

    def attention(self, tokens: Tensor, memories: Sequence[Memory], clip: int) -> Iterator[Tensor]:
        """Where each of these tokens listens in one clip: for each block, weights as (heads, tokens, steps)."""
        x = self._tokens[tokens] + self._positions[: len(tokens)]
        for block, memory in zip(self._blocks, memories, strict=True):
            own, normed = block.self_attn, block.self_attn_layer_norm(x)
            query, key, value = (self._by_head(layer(normed)) for layer in (own.q_proj, own.k_proj, own.v_proj))
            attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
            x = x + own.out_proj(attended.transpose(0, 1).flatten(1))
            keys, values = memory.audio[:, clip]
            queries = self._by_head(block.encoder_attn.q_proj(block.encoder_attn_layer_norm(x)))
            weights = (queries / keys.shape[-1] ** 0.5 @ keys.mT).softmax(-1)
            weights = functional.threshold(weights, _NEGLIGIBLE, 0.0, inplace=True)
            yield weights
            x = x + block.encoder_attn.out_proj((weights @ values).transpose(0, 1).flatten(1))
            x = x + block.fc2(functional.gelu(block.fc1(block.final_layer_norm(x))))

    def _by_head(self, x: Tensor) -> Tensor:
        return x.view(len(x), self._heads, -1).transpose(0, 1)

    def logits(self, states: Tensor) -> Tensor:
        return functional.linear(states, self._tokens).float()


def _attend(attention: Any, x: Tensor, keys_and_values: Tensor) -> Any:
    query = attention.q_proj(x).view(len(x), keys_and_values.shape[2], 1, -1)
    return attention.out_proj(functional.scaled_dot_product_attention(query, *keys_and_values).reshape(len(x), -1))


def take_out(memories: Sequence[Memory], clip: int, position: int) -> None:
    """The batch's last clip takes its place, so that no other is copied."""
    for memory in memories:
        if clip < memory.audio.shape[1] - 1:
            memory.audio[:, clip] = memory.audio[:, -1]
            memory.text[:, clip, :, :position] = memory.text[:, -1, :, :position]
        memory.audio, memory.text = memory.audio[:, :-1], memory.text[:, :-1]
