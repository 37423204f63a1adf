"""The built VST3 bundle in pedalboard, a host that we did not write."""

import base64
import re
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pedalboard
import pytest
from products import JOHN, LJSPEECH, TARGET, earmark, extracted, mixture, si_sdr, voices

# JUCE wraps a VST3's state in XML, with a Base64 of its own: the length, a dot, and six bits a letter, lowest first.
JUCE_LETTERS = b".ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+"
COMPONENT = re.compile(rb"<IComponent>(\d+)\.([^<]*)</IComponent>")


@pytest.fixture
def load(monkeypatch):
    def load(voice=JOHN):
        monkeypatch.setenv("EARMARK_VOICE", str(voice or ""))
        return pedalboard.load_plugin(str(TARGET / "bundled/Earmark.vst3"))

    return load


def render(plugin, audio, rate=48_000, block=128):
    return plugin.process(audio, rate, buffer_size=block)


def project(plugin):
    size, letters = COMPONENT.search(plugin.raw_state).groups()
    bits = np.unpackbits(np.array([JUCE_LETTERS.index(x) for x in letters], np.uint8)[:, None], 1, 6, "little")
    return np.packbits(bits, bitorder="little").tobytes()[: int(size)]


def restore(plugin, json):
    bits = np.unpackbits(np.frombuffer(json, np.uint8), bitorder="little")
    values = np.packbits(np.pad(bits, (0, -len(bits) % 6)).reshape(-1, 6), 1, "little").ravel()
    component = b"<IComponent>%d.%s</IComponent>" % (len(json), bytes(JUCE_LETTERS[x] for x in values))
    xml = COMPONENT.sub(lambda _: component, plugin.raw_state[8:].rstrip(b"\0"))
    plugin.raw_state = plugin.raw_state[:4] + struct.pack("<I", len(xml)) + xml + b"\0"


def test_it_gives_the_commands_samples_with_no_lag(load):
    plugin = load()
    output = render(plugin, mixture())
    assert plugin.reported_latency_samples == 4_608
    assert np.array_equal(output, extracted(mixture()))
    assert si_sdr(output, voices()[0]) > si_sdr(mixture(), voices()[0]) + 6


def test_the_controls_are_the_commands_flags(load):
    plugin = load()
    plugin.mode, plugin.output = "Live", "Removed"
    plugin.parameters["reduction"].raw_value = 0.2
    render(plugin, mixture(seconds=1))
    assert plugin.reported_latency_samples == 1_920
    expected = extracted(mixture(), 48_000, "--mode", "live", "--removed", "--reduction", "12")
    assert np.allclose(render(plugin, mixture()), expected, atol=1e-6)


def test_the_quality_holds_as_the_rate_changes(load):
    plugin = load()
    rates = (48_000, 8_000, 16_000, 22_050, 44_100, 88_200, 96_000, 192_000)
    # While the model first picks its voice, even the resampler's roll-off below 8 kHz sways it.
    reference, lowest, *others = (
        si_sdr(render(plugin, mixture(rate), rate)[rate:], voices(rate)[0][rate:]) for rate in rates
    )
    assert lowest > reference - 2
    assert others == pytest.approx([reference] * len(others), abs=0.5)


def test_block_sizes_do_not_change_the_samples(load):
    plugin, audio = load(), mixture(seconds=1)
    expected = render(plugin, audio)
    for block in (1, 37, 8_192):
        assert np.array_equal(render(plugin, audio, block=block), expected)
    plugin.reset()
    # The first piece is the largest, or pedalboard would prepare the plugin again.
    pieces = np.split(audio, 8_192 + np.sort([0, *np.random.default_rng(0).integers(0, 330, 60) * 119]))
    streamed = np.concatenate([plugin.process(each[None], 48_000, reset=False)[0] for each in pieces if len(each) > 2])
    assert len(streamed) > 40_000 and np.array_equal(streamed, expected[: len(streamed)])


@pytest.mark.parametrize("gains", [(1, 1), (1, -1), (1, 0), (0, 1)])
def test_every_channel_layout_gives_the_right_channels(load, gains):
    plugin, sides = load(), np.float32(gains)[:, None]
    mono, stereo = render(plugin, mixture()), render(plugin, sides * mixture())
    assert si_sdr(stereo, sides * mono) > (20 if 0 in gains else 100)
    assert not stereo[sides[:, 0] == 0].any()


def test_a_project_reopens_without_its_clip_or_the_library(load):
    shutil.copy(JOHN, "clip.flac")
    original = load("clip.flac")
    expected, state = render(original, mixture()), original.raw_state
    Path("clip.flac").unlink()
    for has_played in (False, True):
        plugin = load(LJSPEECH if has_played else None)
        if has_played:
            render(plugin, mixture(seconds=1))
        plugin.raw_state = state
        assert np.array_equal(render(plugin, mixture()), expected)


def test_the_variable_takes_a_profile_and_is_silent_if_it_cannot(load, capfd):
    earmark("enroll", JOHN, "-o", "john.earmark")
    assert np.array_equal(render(load("john.earmark"), mixture()), extracted(mixture()))
    assert np.allclose(render(load(None), mixture()), mixture(), atol=1e-6)
    assert not render(load("missing.wav"), mixture()).any()
    assert "missing.wav" in capfd.readouterr().err


@pytest.mark.parametrize("damage", ["cut", "changed", "later"])
def test_a_damaged_voice_gives_silence_and_survives_saving(load, capfd, damage):
    whole = project(load())
    header, later = (base64.b64encode(b"EARMARK\0" + version) for version in (b"\1", b"\7"))
    damaged = {
        "cut": whole[:50_000],
        "changed": whole[:900] + b"AAAA" + whole[904:],
        "later": whole.replace(header, later),
    }[damage]
    plugin = load(None)
    restore(plugin, damaged)
    assert not render(plugin, mixture(seconds=1)).any()
    assert ("later version" if damage == "later" else "damaged") in capfd.readouterr().err
    assert damaged[600:49_000] in project(plugin)


@pytest.mark.parametrize(
    "fault", [np.nan, np.inf, 1.0, 100 * np.sin(np.arange(48_000) / 9)], ids=["nan", "inf", "dc", "+40"]
)
def test_it_recovers_from_hostile_input_within_a_second(load, fault):
    plugin, audio, target = load(), mixture(seconds=7), voices(seconds=7)[0][144_000:]
    clean = si_sdr(render(plugin, audio)[144_000:], target)
    audio[48_000:96_000] = fault
    output = render(plugin, audio)
    assert np.isfinite(output).all() and si_sdr(output[144_000:], target) > clean - 1


def test_two_instances_keep_two_voices(load):
    plugins = [load(JOHN), load(LJSPEECH)]
    assert all(si_sdr(render(plugin, mixture()), voice) > 6 for plugin, voice in zip(plugins, voices(), strict=True))


def test_two_hundred_rounds_of_loading_automating_and_removing(load):
    earmark("enroll", JOHN, "--passage", "0-2", "-o", "short.earmark")
    audio = mixture(seconds=1)[24_000:30_000]
    with ThreadPoolExecutor(1) as audio_thread:
        for number in range(200):
            plugin = load("short.earmark")
            render(plugin, audio)
            plugin.parameters["gain_db"].raw_value = number / 200
            assert audio_thread.submit(plugin.process, audio, 48_000, reset=False).result().any()
            del plugin


def test_an_hour_brings_no_drift_and_no_growth(load):
    plugin, audio, target = load(), mixture(seconds=7), voices(seconds=7)[0]
    plugin.process(audio, 48_000, reset=False)

    def resident_pages():
        return int(Path("/proc/self/statm").read_text().split()[1])

    def score():
        return si_sdr(plugin.process(audio, 48_000, reset=False), np.roll(target, 4_608))

    early, pages = [score() for _ in range(10)], resident_pages()
    assert [score() for _ in range(505)] == pytest.approx([np.mean(early)] * 505, abs=1)
    assert resident_pages() < pages + 1_000
