"""The STFT, and the features that every model reads from it."""

import torch
from torch import Tensor
from torch.nn import functional

from .units import BINS, HOP, SPEECH_RMS, WINDOW

LEVEL_MEMORY = 0.975  # per frame: about 0.6 s
POWER_FLOOR = 1e-12
SPEECH_POWER = SPEECH_RMS**2 * HOP
FEATURES = 6


def window(like: Tensor) -> Tensor:
    return torch.hann_window(WINDOW, device=like.device).sqrt()


def analyse(audio: Tensor) -> Tensor:
    """[..., samples] to [..., frames, BINS]. Frame t ends at sample (t + 1) * HOP."""
    frames = functional.pad(audio, (HOP, 0)).unfold(-1, WINDOW, HOP)
    return torch.fft.rfft(frames * window(audio))[..., :BINS]


def synthesise(spectra: Tensor) -> Tensor:
    """The inverse of `analyse`, less the last hop, which no later frame completes."""
    frames = torch.fft.irfft(spectra, WINDOW) * window(spectra)
    return (frames[..., :-1, HOP:] + frames[..., 1:, :HOP]).flatten(-2)


def power(spectra: Tensor) -> Tensor:
    real, imaginary = torch.view_as_real(spectra).unbind(-1)
    return torch.addcmul(real * real, imaginary, imaginary)


def delayed(frames: Tensor) -> Tensor:
    return functional.pad(frames, (0, 0, 1, -1))


def running_power(spectra: Tensor) -> Tensor:
    """A causal average of the power per bin, [..., frames, 1], unbiased from the first frame."""
    steps = torch.arange(spectra.shape[-2], device=spectra.device)
    weights = (LEVEL_MEMORY ** (steps[:, None] - steps).clamp(0, 1000)).tril()
    weights /= weights.sum(dim=1, keepdim=True)
    return (power(spectra).mean(dim=-1) @ weights.T + POWER_FLOOR).unsqueeze(-1)


def loudness(level: Tensor) -> Tensor:
    return 0.15 * torch.log(level / SPEECH_POWER)


def bin_features(spectra: Tensor, level: Tensor, stride: int = 1) -> Tensor:
    """[..., frames, BINS, FEATURES]: magnitude twice, and the phase steps along time and frequency."""
    relative = spectra * level.rsqrt()
    relative, earlier = relative[..., ::stride, :], delayed(relative)[..., ::stride, :]
    log_power = torch.log(power(relative) + 1e-7)
    compressed = torch.exp(0.15 * log_power)
    # A steady tone at the centre of an odd bin turns by half a circle in one hop.
    expected_turn = 1 - 2 * (torch.arange(BINS, device=spectra.device) % 2)
    time_step = relative * earlier.conj() * expected_turn
    bin_step = relative * functional.pad(relative, (1, -1)).conj()
    planes = [compressed, 0.2 * log_power + 1]
    for step in (time_step, bin_step):
        scale = compressed * (power(step) + 1e-14).rsqrt()
        planes += [step.real * scale, step.imag * scale]
    return torch.stack(planes, dim=-1)


def spectral_shape(spectra: Tensor, level: Tensor) -> Tensor:
    """Each frame's square-root magnitude at unit length."""
    return unit_length((power(spectra) / level).sqrt().sqrt())


def unit_length(vectors: Tensor) -> Tensor:
    return vectors * (vectors.square().sum(dim=-1, keepdim=True) + 1e-6).rsqrt()
