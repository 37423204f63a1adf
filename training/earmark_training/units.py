"""The signal format that the trainer and the engine agree on."""

RATE = 16_000
HOP = 256
WINDOW = 2 * HOP
BINS = 256
LOW_BINS = 128
SPEECH_RMS = 0.05
