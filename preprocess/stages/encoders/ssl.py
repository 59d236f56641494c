"""The ``ssl`` stage: content from a pretrained speech encoder, and a speaker embedding."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from preprocess.dsp.types import Array, Samples
from preprocess.models.encoders.speaker import Constants, find_constants
from preprocess.models.speakers.files import GE2E, GE2E_FILE
from preprocess.stages.api import GRID_SETTINGS, Condition, Context, Output, Stage, require, setting
from preprocess.stages.encoders.embedding import Embedding
from preprocess.stages.encoders.model import Durations, FrameEncoderStage

_HAS_CONTENT = Condition("an output", lambda stage: stage.output)
_HAS_SPEAKER = Condition("a speaker_output", lambda stage: stage.speaker_output)
_AVERAGES_A_LAYER = Condition("speaker_model=null and a speaker_output", lambda stage: stage.averages_a_layer)


def _content(stage: "Ssl") -> list[str]:
    return [str(stage.output), f"{stage.output}_runs"]


def _embedded_content(stage: "Ssl") -> list[str]:
    return _content(stage) if "embedding" in stage.kind else []


def _speaker(stage: "Ssl") -> list[str]:
    return [str(stage.speaker_output)]


@dataclass(frozen=True, kw_only=True)
class Ssl(FrameEncoderStage):
    """``output`` and ``speaker_output`` name the features, and null leaves one out.

    ``layer`` defaults to the middle one, where phones are plainest. The last layers serve the task that the model was
    trained for, so the last is the default only beside its CTC probabilities, or under a ``projection``.

    The speaker embedding is ``speaker_model``'s. Without one, it is the mean of the encoder's ``speaker_layer``.
    """

    progress_label: ClassVar[str] = "encoding speech"

    layer: int | None = setting(None, affects=_embedded_content, needs=_HAS_CONTENT)
    kind: Literal["embedding", "probs", "log_probs", "embedding_and_probs"] = setting("embedding", affects=_content)
    projection: str | None = setting(None, affects=_embedded_content, needs=_HAS_CONTENT)
    normalize: bool = setting(True, affects=_embedded_content, needs=_HAS_CONTENT)
    merge_tokens: bool = setting(False, affects=_content, needs=_HAS_CONTENT)
    speaker_model: str | None = setting(GE2E, affects=False, needs=_HAS_SPEAKER)
    speaker_layer: int = setting(3, affects=_speaker, needs=_AVERAGES_A_LAYER)
    speaker_constants: str | None = setting(None, affects=False, needs=_AVERAGES_A_LAYER)
    chunk_seconds: float | None = None
    chunk_overlap: float = 4.0
    output: str | None = setting("content", affects=False)
    speaker_output: str | None = setting("speaker_embedding", affects=False)
    _speaker_constants: Constants | None = setting(None, affects=_speaker)
    _embedding: Embedding | None = field(default=None, repr=False)

    @property
    def averages_a_layer(self) -> bool:
        return bool(self.speaker_output) and not self.speaker_model

    def resolve(self, context: Context) -> Self:
        require(bool(self.output or self.speaker_output), "output and speaker_output are both null; drop the stage")
        stage = replace(self, _embedding=self._speaker_part(context))
        if not self.output and stage._embedding:
            return stage
        stage = stage.located()
        geometry = stage.geometry
        longest = geometry.longest_chunk
        chunk = longest if self.chunk_seconds is None else self.chunk_seconds
        require(
            0 <= 2 * self.chunk_overlap <= chunk and chunk >= 0.5,
            f"chunk_seconds={chunk:g} must be 0.5 or more, and at least twice chunk_overlap={self.chunk_overlap:g}",
        )
        if geometry.span and chunk > longest:
            raise ValueError(f"chunk_seconds={chunk:g} is more than {self.model} can hear; use {longest:g} or less")
        require(
            geometry.tokens is not None or (self.kind == "embedding" and not self.merge_tokens),
            f"{self.model} has no CTC head, so use kind=embedding and merge_tokens=false, or a model that has one",
        )
        usual = (geometry.layers + 1) // 2 if self.kind == "embedding" and not self.projection else -1
        layer = geometry.layer("layer", usual if self.layer is None else self.layer)
        stage = replace(stage, layer=layer, chunk_seconds=chunk)
        if not self.averages_a_layer:
            return stage
        layer = geometry.layer("speaker_layer", self.speaker_layer)
        constants = find_constants(self.speaker_constants, stage.checkpoint, layer, geometry.width)
        return replace(stage, speaker_layer=layer, _speaker_constants=constants)

    def _speaker_part(self, context: Context) -> Embedding | None:
        if not self.speaker_output or not self.speaker_model:
            return None
        model = self.speaker_model
        beside = Path(self.model, GE2E_FILE).expanduser()
        if model == GE2E and beside.is_file():  # so that one folder serves a machine with no network
            model = str(beside)
        names = "allow_pickle", "precision", "batch_seconds"
        shared = {name: getattr(self, name) for name in names}
        return Embedding(model=model, output=self.speaker_output, **shared).resolve(context)

    @property
    def outputs(self) -> Sequence[Output]:
        outputs = self._content_outputs(self.output) if self.output else []
        if self.speaker_output and self.averages_a_layer:
            outputs.append(Output(self.speaker_output, ("channels",), width=self.geometry.width, ignores=GRID_SETTINGS))
        return outputs

    def _content_outputs(self, name: str) -> list[Output]:
        width = self.geometry.width if "embedding" in self.kind else 0
        if "probs" in self.kind:
            width += self.geometry.tokens or 0
        content = Output(name, ("channels", "steps"), width=width, ignores=GRID_SETTINGS, durations=f"{name}_durations")
        if not self.merge_tokens:
            return [replace(content, rate=self.geometry.rate)]
        runs = Output(f"{name}_runs", ("steps",), "int64", ignores=GRID_SETTINGS, coupled=True)
        return [replace(content, coupled=True), runs]

    def parts(self) -> Sequence[Stage]:
        parts: list[Stage] = [self] if self.output or self.averages_a_layer else []
        if self._embedding:
            parts.append(self._embedding)
        if self.output:
            parts.append(Durations(content=self.output, merged=self.merge_tokens, geometry=self.geometry))
        return parts

    def load(self, device: str) -> Any:
        from preprocess.models.encoders.content import ContentModel
        from preprocess.models.loading import load_linear

        model = ContentModel(self.checkpoint, device, self.precision, (self.chunk_seconds or 0, self.chunk_overlap))
        return model, load_linear(self.checkpoint, self.projection, device) if self.projection else []

    def is_thread_safe(self, loaded: Any) -> bool:
        return type(self) is Ssl and bool(loaded[0].encoder.is_thread_safe)  # a subclass may keep state of its own

    def compute_batch(self, loaded: Any, batch: Sequence[Samples], wanted: Set[str]) -> list[dict[str, Array]]:
        from torch.nn.functional import normalize

        from preprocess.models.encoders import content

        model, projection = loaded
        with_content, with_speaker = self.output in wanted, self.speaker_output in wanted
        with_logits = with_content and (self.merge_tokens or "probs" in self.kind)
        needed = (self.layer, with_content), (self.speaker_layer, with_speaker), (self.geometry.layers, with_logits)

        def finish(states: Any) -> dict[str, Any]:
            results = {}
            if with_content:
                logits = model.encoder.logits(states[self.geometry.layers]) if with_logits else None
                columns = content.columns(states[self.layer], projection, logits, self.kind, self.normalize)
                if self.merge_tokens:
                    columns, results[f"{self.output}_runs"] = content.merge_runs(columns, logits)
                results[str(self.output)] = columns.T
            if with_speaker:
                mean = content.standardized_mean(states[self.speaker_layer], self._speaker_constants)
                results[str(self.speaker_output)] = normalize(mean, dim=0)
            return results

        layers = {layer for layer, used in needed if used}
        results: list[dict[str, Array]] = model.run(batch, layers, finish, self.seconds_per_batch(model.device))
        return results
