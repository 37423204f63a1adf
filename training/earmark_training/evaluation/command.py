"""The product as a function."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import soundfile

from ..corpus import Audio
from ..units import RATE


@dataclass(frozen=True)
class Earmark:
    program: Path
    weights: Path | None
    mode: str = "studio"

    def __call__(self, mixture: Audio, enrollment: Audio, enrollment_format: str = "wav") -> Audio:
        with tempfile.TemporaryDirectory() as name:
            source, clip, output = Path(name, "in.wav"), Path(name, f"clip.{enrollment_format}"), Path(name, "out.wav")
            soundfile.write(source, mixture, RATE, "FLOAT")
            if enrollment_format == "mp3":
                # On libsndfile's scale, this level is 64 kbit/s at 16 kHz.
                soundfile.write(clip, enrollment, RATE, compression_level=0.63, bitrate_mode="CONSTANT")
            else:
                soundfile.write(clip, enrollment, RATE, "FLOAT")
            options = ["--mode", self.mode, *(["--weights", str(self.weights)] if self.weights else [])]
            subprocess.run([self.program, "extract", source, "--voice", clip, "-o", output, *options], check=True)
            return soundfile.read(output, dtype="float32")[0]
