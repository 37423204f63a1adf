"""Makes the demo's speech with two public-domain Piper voices. Needs `piper-tts`, `huggingface_hub` and `soundfile`."""

from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice

TEXTS = {
    "john-enroll": "Before we begin, let me check that the microphone is working. The weather this morning was cold "
    "and bright, so I walked along the river and thought about which questions I should ask our guest.",
    "john-speech": "Welcome back to the show. Today we are talking about old maps, and why people still love to "
    "draw them by hand, even with a satellite in every pocket.",
    "ljspeech-enroll": "I usually record in the kitchen, because it is the warmest room in the house. If you hear a "
    "kettle or a neighbour's dog, please forgive me, and enjoy the rest of the story.",
    "ljspeech-speech": "Could you tell me where you left the car keys? I have looked under the newspapers and behind "
    "the sofa, and the shop closes in twenty minutes.",
}

for name, text in TEXTS.items():
    person = name.split("-")[0]
    model = f"en/en_US/{person}/medium/en_US-{person}-medium.onnx"
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", file) for file in (model, f"{model}.json")))
    speech = np.concatenate([sentence.audio_float_array for sentence in voice.synthesize(text)])
    soundfile.write(Path(__file__).with_name(f"{name}.flac"), 0.05 * speech / speech.std(), voice.config.sample_rate)
