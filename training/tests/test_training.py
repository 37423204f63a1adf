import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file, save_file
from scipy.signal import iirpeak, lfilter

from earmark_training import checkpoint, export, spectra
from earmark_training.acoustics import excited, record
from earmark_training.ar_bsnet import ArBsNet
from earmark_training.bursts import bursts
from earmark_training.clipping import RowClip
from earmark_training.corpus import Corpus, load_meetings, load_recordings, load_voices
from earmark_training.descent import Descent
from earmark_training.intelligibility import intelligibility
from earmark_training.mixer import Mixer
from earmark_training.pitch import typical_pitch_hz
from earmark_training.recogniser import LENIENCE, PRINT, SPANS, evidence, misjudged
from earmark_training.refiner import LARGEST_GAIN
from earmark_training.rendering import GPU_GROUP_ROWS, Tape
from earmark_training.scenes import batches
from earmark_training.swiftnet import SIZES, SwiftNet
from earmark_training.units import HOP, RATE, SPEECH_RMS

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Four buzzing voices, one in LibriSpeech's nested layout and one with a single file, and a room."""
    folder, rng = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0)
    time = np.arange(44_100) / 22_050
    for pitch, files in {
        100: ["a.wav", "b.wav"],
        140: ["7/a.flac", "9/b.FLAC"],
        190: ["a.ogg"],
        240: ["a.wav", "b.wav"],
    }.items():
        for name in files:
            path = folder / f"voices/{pitch}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(
                path, (time * pitch % 1 - 0.5) * np.sin(9 * time) ** 2 + 0.01 * rng.normal(size=len(time)), 22_050
            )
    (folder / "rooms").mkdir()
    soundfile.write(folder / "rooms/a.wav", 0.2 * rng.normal(size=3_000) * np.exp(-np.arange(3_000) / 300), 16_000)
    return folder


def small_corpus(folder):
    voices, rooms = (
        load_voices([folder / "voices"], folder / "cache"),
        load_recordings([folder / "rooms"], folder / "cache"),
    )
    return Corpus(voices, [], [], rooms)


def test_scenes_are_finite_repeatable_and_favour_neither_voice(folder):
    corpus = small_corpus(folder)
    assert [voice.pitch_hz for voice in corpus.voices] == pytest.approx([100, 140, 190, 240], rel=0.02)
    batch, again = (next(batches(corpus, Tape(corpus, CPU), 64 * HOP, 150, [1])) for _ in range(2))
    assert all(part.isfinite().all() and part.dtype == torch.float32 for part in batch)
    assert torch.equal(batch.mixtures, again.mixtures)
    assert torch.allclose(batch.enrollments.std(dim=-1), torch.tensor(SPEECH_RMS), rtol=0.03)
    twice = (batch.targets[:, 0] == batch.targets[:, 1]).all(dim=-1)
    levels = batch.targets[~twice].std(dim=-1)
    both = levels[levels.all(dim=1)]
    assert 0 < len(both) < len(levels) < 150 and 0.35 < (both[:, 0] > both[:, 1]).float().mean() < 0.65
    rest = batch.mixtures - torch.where(twice[:, None], batch.targets[:, 0], batch.targets.sum(dim=1))
    assert (rest.std(dim=-1) / batch.mixtures.std(dim=-1)).median() < 0.05


def test_a_tape_held_as_on_a_gpu_gives_the_same_scenes(folder):
    corpus = small_corpus(folder)
    read, held = Tape(corpus, CPU), Tape(corpus, CPU)
    read.hold(most_bytes=1000)
    held.hold(most_bytes=2**30)
    held.group_rows = GPU_GROUP_ROWS
    assert read.held is None and held.held is not None
    for one, other in zip(*(next(batches(corpus, tape, 64 * HOP, 30, [1])) for tape in (read, held)), strict=True):
        assert torch.allclose(one, other, atol=1e-5)


def test_a_long_conversation_changes_hands_several_times(folder):
    mixer, tape = Mixer(small_corpus(folder), 768 * HOP, [1]), Tape(small_corpus(folder), CPU)
    place, (talker, *_) = mixer.place(0, 0, 0), mixer.talkers("turns")
    own_turns, other_turns = mixer.conversation()
    (speech,) = tape.render(tape.sheet([mixer.speech(talker, place, *own_turns)], 768 * HOP))
    time = np.linspace(0, 1, 768 * HOP)
    own = np.any([(start < time) & (time < stop) for start, stop in own_turns], axis=0)
    assert len(own_turns) > 1 and len(other_turns) > 1 and 0.2 < own.mean() < 0.8
    assert speech[own].std() == pytest.approx(1, rel=0.02) and speech[~own].std() < 0.02


def test_bursts_come_only_in_pauses(folder):
    mixer, tape = Mixer(small_corpus(folder), 768 * HOP, [1]), Tape(small_corpus(folder), CPU)
    speech = mixer.speech(mixer.talkers("solo")[0], mixer.place(0, 0, 0), (0, 0.3), (0.6, 1))
    sounds = [bursts(mixer.rng, [], 768 * HOP, speech) for _ in range(10)]
    power = tape.render(tape.sheet(sounds, 768 * HOP)).square().mean(dim=0)
    before, pause, after = (part.mean() for part in power.tensor_split([int(n * len(power)) for n in (0.3, 0.6)]))
    assert 0.01 < pause < 1 and max(before, after) < 1e-4


def test_a_shout_has_a_higher_pitch_and_keeps_its_formants():
    pulses = (np.arange(3 * RATE) % 160 == 0).astype(np.float32)
    vowel = torch.from_numpy(lfilter(*iirpeak(1500, 4, fs=RATE), pulses - pulses.mean())).float()[None]
    faster = record(vowel, 64 * HOP, 40, None, None)
    shouted = excited(faster, torch.tensor([40 / 32]), torch.zeros(1))
    peaks_hz = [spectra.power(spectra.analyse(each[0])).mean(dim=0).argmax() * RATE / 512 for each in (faster, shouted)]
    assert peaks_hz == pytest.approx([1875, 1500], abs=130)
    assert typical_pitch_hz(shouted[0].numpy()) == pytest.approx(125, rel=0.02)


def test_intelligibility_falls_with_interference_and_ignores_level_and_absent_voices():
    own, other = (spectra.analyse(export.demo_speech(f"{name}-speech", 200)) for name in ("john", "ljspeech"))
    outputs = spectra.power(torch.stack([own, 2 * own, own + 0.2 * other, own + other, other, other])).requires_grad_()
    scores = intelligibility(outputs, spectra.power(torch.stack([own] * 5 + [0 * own])))
    scores.sum().backward()
    assert scores[:2].min() > 0.95 and (scores[1:5].diff() < -0.05).all() and scores[4] < 0.2
    assert scores[5] == 0 and outputs.grad.isfinite().all()


def test_a_meeting_gives_each_persons_solo_turns(tmp_path):
    time = np.arange(20 * 16_000) / 16_000
    soundfile.write(tmp_path / "day1.Mix.flac", np.where(time % 10 < 5, time * 110 % 1, time * 220 % 1) - 0.5, 16_000)
    turns = [("ann", 0, 6), ("bo", 5, 5), ("ann", 10, 5), ("bo", 15, 5), ("cy", 19, 1)]
    (tmp_path / "day1.rttm").write_text(
        "".join(f"SPEAKER day1 1 {t} {d} <NA> <NA> {n} <NA> <NA>\n" for n, t, d in turns)
    )
    ann, bo = load_meetings([tmp_path], tmp_path / "cache")
    assert [(each.start, each.length) for each in ann.recordings] == [(0, 76_000), (164_000, 72_000)]
    assert (ann.pitch_hz, bo.pitch_hz) == pytest.approx((110, 220), rel=0.02) and ann.group == bo.group


def test_the_stft_inverts():
    audio = torch.sin(torch.arange(20 * HOP) * 0.3) * torch.hann_window(20 * HOP)
    assert torch.allclose(spectra.synthesise(spectra.analyse(audio)), audio[:-HOP], atol=1e-5)


def test_evidence_follows_a_change_of_voice_over_each_span():
    owner, stranger = torch.eye(PRINT)[:2]
    prints = torch.cat([owner.expand(300, -1), stranger.expand(4, -1)])[None]
    likeness = (evidence(prints, torch.stack([3 * owner, stranger]), training=False)[..., :SPANS] + 2) / 4 - LENIENCE
    assert likeness[299, 0].min() > 0.99 and likeness[299, 1].max() < 0.01
    assert likeness[-1, 0, 0] < 0.01 and likeness[-1, 0, -1] > 0.99 and (likeness[-1, 0].diff() > 0).all()


def test_training_misjudges_a_few_rows_badly_and_most_hardly():
    torch.manual_seed(0)
    owners, strangers = misjudged(torch.tensor([0.8, 0.0]).expand(2000, 2)).T
    assert owners.median() > 0.7 and owners.min() < 0.5
    assert strangers.median() < 0.05 and strangers.max() > 0.15


def test_a_row_with_a_huge_gradient_counts_like_the_others():
    x, upstream = torch.zeros(5, 10, 3, 4, requires_grad=True), torch.ones(5, 10, 3, 4)
    upstream[:, 0], upstream[:, 1] = -1000, 0.1
    RowClip()(x + 0).backward(upstream)
    assert x.grad[0, :, 0, 0].tolist() == pytest.approx([-1, 0.1] + [1] * 8)


@pytest.mark.parametrize("make", [ArBsNet, lambda: SwiftNet(SIZES["compact"])])
@pytest.mark.parametrize(("lookahead", "first_changed"), [(False, 10), (True, 8)])
def test_no_frame_sees_past_its_chunk(make, lookahead, first_changed):
    torch.manual_seed(0)
    model, mixture = make().eval(), spectra.analyse(torch.randn(1, 16 * HOP))
    speaker, disturbed = model.enroll(mixture), mixture.clone()
    disturbed[:, 10:] *= 3j
    changed = (
        (model(mixture, speaker, lookahead).mask - model(disturbed, speaker, lookahead).mask).abs().amax(dim=(0, 2))
    )
    assert (changed > 1e-6).nonzero().min() == first_changed


@pytest.mark.parametrize(("lookahead", "first_changed"), [(False, 12), (True, 10)])
def test_only_studio_mode_refines_a_frame_from_the_next_two(lookahead, first_changed):
    torch.manual_seed(0)
    model = ArBsNet().eval()
    torch.nn.init.normal_(model.refiner.filter.weight, std=30)
    mixture = spectra.analyse(torch.randn(1, 16 * HOP))
    speaker, disturbed = model.enroll(mixture), mixture.clone()
    disturbed[:, 12:] *= 3j
    before, after = (model(each, speaker, lookahead).mask for each in (mixture, disturbed))
    assert ((before - after).abs().amax(dim=(0, 2)) > 1e-6).nonzero().min() == first_changed
    assert 1 < before.abs().max() <= LARGEST_GAIN


def test_soap_solves_a_problem_whose_inputs_differ_a_hundredfold_in_scale():
    torch.manual_seed(0)
    mixing = torch.logspace(0, -2, 16)[:, None] * torch.linalg.qr(torch.randn(16, 16))[0]
    wanted, layer = torch.randn(8, 16), torch.nn.Linear(16, 8)
    descent = Descent(layer, weight_decay=0)
    for step in range(600):
        inputs = torch.randn(64, 16) @ mixing
        # One gradient is not finite, and must do no harm.
        ((layer(inputs) - inputs @ wanted.T).square().mean() * (torch.inf if step == 50 else 1)).backward()
        descent.prepare(0.1 * (1 - step / 600))
        descent.step()
    assert (layer.weight - wanted).norm() < 0.05 * wanted.norm()


def run_trainer(folder, module, *options, launcher=()):
    sources = ["--voices", folder / "voices", "--cache", folder / "cache"]
    command = [sys.executable, *launcher, "-m", f"earmark_training.{module}", *options, *sources]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
    assert np.isfinite(list(report.values())).all()
    return report


def one_step(folder, path, *options, launcher=()):
    tiny = ["--batch", "2", "--seconds", "0.5", "--minutes", "0", "--feedback", "1"]
    run_trainer(folder, "train", path, *tiny, *options, launcher=launcher)
    return checkpoint.load(path)


def test_one_command_trains_and_resumes(folder, tmp_path):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    first_model, first = one_step(folder, tmp_path / "run.safetensors")
    second_model, second = one_step(folder, tmp_path / "run.safetensors", launcher=torchrun)
    assert (first.steps, second.steps, second.hours) == (1, 2, pytest.approx(3 * first.hours))
    assert first_model.feedback.bias.any()
    assert not torch.equal(first_model.feedback.bias, second_model.feedback.bias)


def test_swiftnet_trains_around_a_new_recogniser_which_stays_frozen(folder, tmp_path):
    recogniser = tmp_path / "recogniser.safetensors"
    assert "error_2_s" in run_trainer(
        folder, "train_recogniser", recogniser, "--steps", "2", "--validate", folder / "voices"
    )
    model, _ = one_step(folder, tmp_path / "run.safetensors", "--model", "swiftnet-compact", "--recogniser", recogniser)
    assert isinstance(model, SwiftNet) and model.fuse_print.bias.any()
    assert all(torch.equal(model.state_dict()[name], weights) for name, weights in load_file(recogniser).items())


def test_a_checkpoint_from_before_the_judge_resumes_with_its_weights(folder, tmp_path):
    shipped, path = load_file(checkpoint.SHIPPED), tmp_path / "old.safetensors"
    old = {name: each for name, each in shipped.items() if not name.startswith(("judge", "recogniser", "evidence"))}
    save_file(old | {"activity.bias": torch.zeros(1)}, path, {"progress": '{"steps": 9, "hours": 124}'})
    # The export loads like this, and must not ship a judge that was never trained.
    with pytest.raises(RuntimeError, match="judge"):
        checkpoint.load(path)
    model, progress = one_step(folder, path)
    assert progress.steps == 10 and torch.allclose(model.guide.frame.weight, old["guide.frame.weight"], atol=1e-3)
    assert torch.equal(load_file(path)["recogniser.project.weight"], shipped["recogniser.project.weight"])


def assert_same_vectors(fresh, name):
    committed = load_file(export.VECTORS / f"{name}.safetensors")
    assert fresh.keys() == committed.keys()
    assert all(torch.allclose(vector, committed[name], atol=1e-4) for name, vector in fresh.items())


def test_the_engines_vectors_are_those_of_the_shipped_weights():
    assert_same_vectors(export.ar_bsnet_vectors(checkpoint.load(checkpoint.SHIPPED)[0]), "parity")


@pytest.mark.parametrize("size", SIZES)
def test_swiftnets_vectors_are_those_of_their_recipes(size):
    recipes = load_file(export.VECTORS / f"swiftnet-{size}.safetensors")
    assert_same_vectors(export.swiftnet_vectors(size, recipes), f"swiftnet-{size}")
