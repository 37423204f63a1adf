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
    # A CPU ignores the imaginary part at 0 Hz, and a GPU need not.
    parts = torch.arange(2 * BINS, device=spectra.device).view(BINS, 2) != 1
    frames = torch.fft.irfft(torch.view_as_complex(torch.view_as_real(spectra) * parts), WINDOW) * window(spectra)
    return (frames[..., :-1, HOP:] + frames[..., 1:, :HOP]).flatten(-2)


def power(spectra: Tensor) -> Tensor:
    real, imaginary = torch.view_as_real(spectra).unbind(-1)
    return torch.addcmul(real * real, imaginary, imaginary)


def delayed(frames: Tensor, delay: int = 1) -> Tensor:
    return functional.pad(frames, (0, 0, delay, -delay))


def frame_ages(frames: int, device: torch.device) -> Tensor:
    """How long before each row's frame each column's lies, and zero for later ones."""
    steps = torch.arange(frames, device=device)
    return (steps[:, None] - steps).clamp(0, 1000)


def running_power(spectra: Tensor) -> Tensor:
    """A causal average of the power per bin, [..., frames, 1], unbiased from the first frame."""
    weights = (LEVEL_MEMORY ** frame_ages(spectra.shape[-2], spectra.device)).tril()
    weights /= weights.sum(dim=1, keepdim=True)
    return (power(spectra).mean(dim=-1) @ weights.T + POWER_FLOOR).unsqueeze(-1)


def loudness(level: Tensor) -> Tensor:
    return 0.15 * torch.log(level / SPEECH_POWER)


def log_power(spectra: Tensor, level: Tensor) -> Tensor:
    return torch.log(power(spectra) / level + 1e-7)


def magnitudes(log_power: Tensor) -> list[Tensor]:
    """Compressed, and as a logarithm."""
    return [torch.exp(0.15 * log_power), 0.2 * log_power + 1]


def bin_features(spectra: Tensor, level: Tensor, stride: int = 1) -> Tensor:
    """[..., frames, BINS, FEATURES]: magnitude twice, and the phase steps along time and frequency."""
    relative = spectra * level.rsqrt()
    relative, earlier = relative[..., ::stride, :], delayed(relative)[..., ::stride, :]
    planes = magnitudes(log_power(spectra[..., ::stride, :], level[..., ::stride, :]))
    # A steady tone at the centre of an odd bin turns by half a circle in one hop.
    expected_turn = 1 - 2 * (torch.arange(BINS, device=spectra.device) % 2)
    time_step = relative * earlier.conj() * expected_turn
    bin_step = relative * functional.pad(relative, (1, -1)).conj()
    for step in (time_step, bin_step):
        scale = planes[0] * (power(step) + 1e-14).rsqrt()
        planes += [step.real * scale, step.imag * scale]
    return torch.stack(planes, dim=-1)


def spectral_shape(log_power: Tensor) -> Tensor:
    """Each frame's square-root magnitude at unit length."""
    return unit_length(torch.exp(0.25 * log_power))


def unit_length(vectors: Tensor) -> Tensor:
    return vectors * (vectors.square().sum(dim=-1, keepdim=True) + 1e-6).rsqrt()
