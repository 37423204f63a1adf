"""The papers' measures of one estimate against its clean target."""

from functools import cache
from typing import Any
from unittest import mock

import fast_bss_eval
import numpy as np

from ..acoustics import rms
from ..corpus import Audio
from ..units import HOP, RATE

WHISPER = "openai/whisper-base"
# A frame is active within this many dB of the target's mean level.
ACTIVE_DB = -20


def si_sdr(estimate: Audio, target: Audio) -> float:
    return float(
        fast_bss_eval.numpy.si_sdr(target[None].astype(float), estimate[None].astype(float) + 1e-12, clamp_db=40)[0]
    )


def change_db(output: Audio, source: Audio) -> float:
    return 20 * float(np.log10(rms(output) / rms(source)))


def timing_f1(estimate: Audio, target: Audio) -> float:
    threshold = np.mean(target**2) * 10 ** (ACTIVE_DB / 10)
    said, spoke = (np.mean(each.reshape(-1, HOP) ** 2, axis=1) > threshold for each in (estimate, target))
    return float(2 * np.sum(said & spoke) / (said.sum() + spoke.sum()))


class Judges:
    """The measures that need models. They are imported here, since loading them is slow."""

    def __init__(self) -> None:
        import resemblyzer
        import transformers

        # The package's own weights are in a format older than PyTorch's restricted loader.
        with mock.patch.dict("os.environ", TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1"):
            self.encoder = resemblyzer.VoiceEncoder("cpu", verbose=False)
        self.levelled = resemblyzer.normalize_volume
        transformers.logging.set_verbosity_error()
        self.whisper: Any = transformers.pipeline("automatic-speech-recognition", WHISPER, device="cpu")
        self.transcript = cache(self.transcribe)

    def transcribe(self, samples: bytes) -> str:
        options = {"language": "en", "num_beams": 1, "max_new_tokens": 48}
        text = self.whisper(np.frombuffer(samples, np.float32).copy(), generate_kwargs=options)["text"]
        return self.whisper.tokenizer.normalize(text)

    def score(self, estimate: Audio, target: Audio) -> dict[str, float]:
        import jiwer
        import pesq
        import pystoi
        from speechmos import dnsmos

        voices = [self.encoder.embed_utterance(self.levelled(each, -26)) for each in (estimate, target)]
        return {
            "SI-SDR, dB": si_sdr(estimate, target),
            "PESQ": pesq.pesq(RATE, target, estimate, "wb"),
            "eSTOI": pystoi.stoi(target, estimate, RATE, extended=True),
            "DNSMOS": dnsmos.run(estimate.clip(-1, 1), RATE)["ovrl_mos"],
            "Speaker similarity": float(np.dot(*voices)),
            # The reference is model-labelled: Whisper's own transcript of the clean target.
            "Word errors, %": 100 * jiwer.wer(self.transcript(target.tobytes()), self.transcript(estimate.tobytes())),
            "Timing F1": timing_f1(estimate, target),
        }
