"""AR-BSNet with a chunked lookahead, a spectral cue, a pitch guide and a refiner."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import spectra
from .clipping import RowClip
from .layers import (
    BANDS,
    CHUNK,
    LOW_BAND_BINS,
    LOW_BANDS,
    BandSplit,
    Lookahead,
    MaskDecoder,
    Mlp,
    Norm,
    ResidualLstm,
    along_frames,
    zeroed,
)
from .pitch import PITCHES_HZ, harmonic_combs
from .recogniser import EVIDENCE
from .refiner import Refiner, surroundings
from .separator import TRAINING_POOL_STRIDE, Estimate, Separator, per_voice
from .units import BINS, LOW_BINS

WIDTH, BLOCKS, BAND_HIDDEN, TIME_HIDDEN, LOOKAHEAD_HIDDEN = 64, 3, 48, 96, 32
# The bands below 1.5 kHz hold most of the error, and get more blocks ahead of the last.
DEEP_BLOCKS, DEEP_BANDS = 2, 6
GUIDE_HIDDEN, GUIDE_BAND_WIDTH, TIMBRE = 128, 16, 128
PITCHES = len(PITCHES_HZ)
SALIENCE_EDGES = (0, 16, 32, 64, LOW_BINS)
SALIENCE_SHARPNESS = 40


class Speaker(NamedTuple):
    bands: Tensor  # [batch, BANDS, WIDTH]
    timbre: Tensor  # [batch, TIMBRE]
    log_pitches: Tensor  # [batch, PITCHES]
    shapes: Tensor  # [batch, frames, BINS]
    voice_print: Tensor  # [batch, PRINT]


class Cues(NamedTuple):
    x: Tensor  # [frames, batch, BANDS, WIDTH]
    salience: Tensor  # [frames, batch, 4, PITCHES]
    timbre: Tensor  # [frames, batch, TIMBRE]


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fuse = nn.Linear(WIDTH, 2 * WIDTH)
        self.clip = RowClip()
        self.across_bands = ResidualLstm(WIDTH, BAND_HIDDEN, bidirectional=True)
        self.along_time = ResidualLstm(WIDTH, TIME_HIDDEN, bidirectional=False)

    def forward(self, x: Tensor, speaker: Speaker) -> Tensor:
        scale, shift = self.fuse(speaker.bands[:, : x.shape[-2]]).chunk(2, dim=-1)
        x = self.clip(torch.addcmul(shift, x, 1 + scale))
        x = self.across_bands(x.reshape(-1, x.shape[-2], 1, WIDTH)).reshape(x.shape)
        return self.along_time(x.reshape(1, len(x), -1, WIDTH)).reshape(x.shape)


class Guide(nn.Module):
    """One full-band LSTM that follows both voices' pitch and tells every band whose frame this is."""

    combs: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("combs", torch.from_numpy(harmonic_combs()))
        self.clip = RowClip()
        self.band_norm = Norm(WIDTH)
        self.squeeze = nn.Linear(WIDTH, GUIDE_BAND_WIDTH)
        self.frame = nn.Linear(4 * PITCHES + BANDS * GUIDE_BAND_WIDTH + 2 * TIMBRE, GUIDE_HIDDEN)
        self.speaker = nn.Linear(PITCHES + TIMBRE, GUIDE_HIDDEN)
        self.norm = nn.LayerNorm(GUIDE_HIDDEN)
        self.lstm = nn.LSTM(GUIDE_HIDDEN, GUIDE_HIDDEN)
        self.pitch = nn.Linear(GUIDE_HIDDEN, 2 * PITCHES)
        self.context = nn.Linear(GUIDE_HIDDEN, WIDTH)
        self.harmonics = nn.Linear(2 * LOW_BAND_BINS, WIDTH)
        # The weights of the salience and of the enrollment's pitches in the logits, and of the combs in the gain.
        self.trust = nn.Parameter(torch.tensor([1.0, 0.5, 0.5]))

    def salience(self, shapes: Tensor) -> Tensor:
        """[..., BINS] to [..., 4, PITCHES]: how well each pitch explains four ranges of the spectrum."""
        low = spectra.unit_length(shapes[..., :LOW_BINS])
        ranges = (slice(*SALIENCE_EDGES[n : n + 2]) for n in range(4))
        return torch.stack([low[..., bins] @ self.combs[:, bins].T for bins in ranges], dim=-2).float()

    def pitch_distribution(self, shapes: Tensor) -> Tensor:
        """Of a clean voice."""
        return torch.softmax(SALIENCE_SHARPNESS * self.salience(shapes).sum(dim=-2), dim=-1)

    def forward(self, x: Tensor, salience: Tensor, timbre: Tensor, speaker: Speaker) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the guided band states, the pitch logits and the bias of the low bins' gain."""
        x = self.clip(x)
        bands = self.squeeze(self.band_norm(x)).flatten(-2)
        frame = torch.cat([(10 * salience).flatten(-2).to(x.dtype), bands, timbre, timbre * speaker.timbre], dim=-1)
        enrolled = self.speaker(torch.cat([0.5 * speaker.log_pitches, speaker.timbre], dim=-1))
        state = along_frames(self.lstm, self.norm(self.frame(frame) + enrolled))
        prior = torch.stack([speaker.log_pitches, torch.zeros_like(speaker.log_pitches)], dim=-2)
        logits = 3 * self.pitch(state).unflatten(-1, (2, PITCHES)).float()
        logits = logits + 20 * self.trust[0] * salience.sum(dim=-2, keepdim=True) + self.trust[1] * prior
        combs = 8 * (logits.softmax(dim=-1) @ self.combs)
        per_band = combs.unflatten(-1, (LOW_BANDS, LOW_BAND_BINS)).transpose(-2, -3).flatten(-2)
        x = (
            x
            + self.context(state).unsqueeze(-2)
            + functional.pad(self.harmonics(per_band), (0, 0, 0, BANDS - LOW_BANDS))
        )
        return x, logits, self.trust[2] * (combs[..., 0, :] - combs[..., 1, :])


class ArBsNet(Separator):
    chunk = CHUNK

    def __init__(self) -> None:
        super().__init__(WIDTH)
        self.encoder = BandSplit(spectra.FEATURES, WIDTH)
        self.band_identity = nn.Parameter(0.2 * torch.randn(BANDS * WIDTH))
        self.loudness = nn.Parameter(0.1 * torch.randn(WIDTH))
        self.lookahead = Lookahead(WIDTH, LOOKAHEAD_HIDDEN, CHUNK)
        self.feedback = zeroed(nn.Linear(WIDTH, WIDTH))
        self.cue = BandSplit(2, WIDTH)
        self.cue_log_temperature = nn.Parameter(torch.tensor([30.0]).log())
        self.pool = Mlp(WIDTH, 2 * WIDTH, WIDTH)
        self.pool_norm = nn.LayerNorm(WIDTH)
        self.timbre = Mlp(BINS, TIMBRE, TIMBRE)
        self.timbre_norm = nn.LayerNorm(TIMBRE)
        self.blocks = nn.ModuleList(Block() for _ in range(BLOCKS))
        self.deep_blocks = nn.ModuleList(Block() for _ in range(DEEP_BLOCKS))
        for name, layer in self.deep_blocks.named_modules():
            if name.endswith(("fuse", "project")):
                zeroed(layer)
        self.guide = Guide()
        self.clip = RowClip()
        self.decoder = MaskDecoder(WIDTH, 2 * WIDTH)
        self.refiner = Refiner(WIDTH)
        self.evidence = Mlp(EVIDENCE, WIDTH, WIDTH)
        zeroed(self.evidence.project)

    def encode(self, features: Tensor) -> Tensor:
        x = self.encoder(features)
        return x + self.band_identity.view(BANDS, WIDTH).to(x.dtype)

    def enroll(self, enrollment: Tensor) -> Speaker:
        studied = self.study(enrollment)
        with torch.autocast(enrollment.device.type, enabled=False):
            shapes = spectra.spectral_shape(studied.log_power)
            pooled_shapes = shapes[:, :: TRAINING_POOL_STRIDE if self.training else 1]
            pitches = (studied.weights * self.guide.pitch_distribution(pooled_shapes)).sum(dim=1)
        bands = self.pool_norm(studied.pooled(self.pool, self.encode(studied.features)))
        timbre = self.timbre_norm(studied.pooled(self.timbre, studied.features[..., 1].contiguous()))
        return Speaker(bands, timbre, torch.log(PITCHES * pitches + 0.05), shapes, studied.voice_print)

    def forward(self, mixture: Tensor, speaker: Speaker, lookahead: bool, feedback_passes: int = 0) -> Estimate:
        heard = self.observe(mixture, speaker.voice_print)
        shapes, loudness = spectra.spectral_shape(heard.log_power), spectra.loudness(heard.level)
        cues = self.gather_cues(heard.features, shapes, loudness, heard.evidence, speaker)
        x = cues.x
        for _ in range(feedback_passes):
            with torch.no_grad():
                # Each frame hears the one before it as masked without the lookahead, which has to wait for later ones.
                states, _, gain_bias = self.separate(cues._replace(x=x), speaker)
                mask = torch.complex(*self.decoder(states, gain_bias)).transpose(0, 1)
                output, level = (per_voice(each, len(mask), dim=0) for each in (mixture, heard.level))
                fed_back = spectra.bin_features(mask * output, level).transpose(0, 1)[:-1]
            x = cues.x + functional.pad(self.feedback(self.encode(fed_back)), (0, 0, 0, 0, 0, 0, 1, 0))
        x, pitch_logits, gain_bias = self.separate(cues._replace(x=x), speaker)
        with torch.set_grad_enabled(torch.is_grad_enabled() and not lookahead):
            live = coarse = self.decoder(x, gain_bias)
        if lookahead:
            x = self.lookahead(x)
            coarse = self.decoder(x, gain_bias)
        refined = self.refiner(x, coarse, surroundings(mixture, heard.level, live[0], lookahead))
        return self.estimate(self.judge(x, heard.evidence, refined), pitch_logits)

    def gather_cues(
        self, features: Tensor, shapes: Tensor, loudness: Tensor, evidence: Tensor, speaker: Speaker
    ) -> Cues:
        batch = len(speaker.bands)
        with torch.autocast(shapes.device.type, enabled=False):
            salience = per_voice(self.guide.salience(shapes).transpose(0, 1), batch)
            shapes = per_voice(shapes, batch, dim=0)
            similarity = shapes @ speaker.shapes.transpose(1, 2)
        recalled = torch.softmax(self.cue_log_temperature.exp() * similarity, dim=-1) @ speaker.shapes
        cue = 10 * torch.stack([recalled, recalled - shapes.to(recalled.dtype)], dim=-1).transpose(0, 1)

        x = per_voice(self.encode(features), batch) + self.cue(cue)
        whole_frame = per_voice(loudness.transpose(0, 1), batch) * self.loudness + self.evidence(evidence)
        timbre = per_voice(self.timbre(features[..., 1].contiguous()), batch)
        return Cues(x + whole_frame.unsqueeze(-2).to(x.dtype), salience, timbre)

    def separate(self, cues: Cues, speaker: Speaker) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the band states, the pitch logits and the bias of the low bins' gain."""
        first, second, last = self.blocks
        x, pitch_logits, gain_bias = self.guide(first(cues.x, speaker), cues.salience, cues.timbre, speaker)
        deep, others = second(x, speaker).split([DEEP_BANDS, BANDS - DEEP_BANDS], dim=-2)
        for block in self.deep_blocks:
            deep = block(deep, speaker)
        return self.clip(last(torch.cat([deep, others], dim=-2), speaker)), pitch_logits, gain_bias
