"""What the command does with voices, flags and files."""

import os
import pty
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile
from products import COMMAND, JOHN, LJSPEECH, earmark, extracted, mixture, read, si_sdr, voices


@pytest.mark.parametrize(("rate", "channels", "frames"), [(8_000, 1, 1), (44_100, 2, 30_001), (192_000, 6, 50_000)])
def test_the_output_has_the_inputs_shape(rate, channels, frames):
    audio = np.tile(mixture(rate)[rate : rate + frames, None], channels)
    assert np.allclose(extracted(audio, rate, "--reduction", "0").reshape(audio.shape), audio, atol=1e-9)
    assert soundfile.info("reference-out.wav").samplerate == rate


def test_a_profile_a_library_name_and_a_time_range_are_the_same_voice():
    audio = np.concatenate([read(JOHN), mixture(22_050)])
    expected = extracted(audio, 22_050)
    earmark("enroll", JOHN, "-o", "john.earmark")
    earmark("enroll", JOHN, "--name", "John / <host>")
    for voice in ("john.earmark", "John / <host>", f"0:00-{(len(read(JOHN)) + 0.5) / 22_050}"):
        assert np.array_equal(extracted(audio, 22_050, voice=voice), expected)


@pytest.mark.parametrize(
    ("clip", "cause"),
    [(np.zeros(48_000), "silent"), (voices(8_000)[0][:6_000], "too short"), (np.zeros(601 * 8_000), "too long")],
)
def test_a_bad_clip_names_the_cause(clip, cause):
    soundfile.write("clip.wav", clip, 8_000)
    earmark("enroll", "clip.wav", "-o", "a.earmark", fails_with=cause)
    assert not Path("a.earmark").exists()


def test_a_bad_voice_names_the_cause():
    earmark("enroll", JOHN, "-o", "a.earmark")
    Path("a.earmark").write_bytes(Path("a.earmark").read_bytes()[:-9])
    for voice, cause in [
        ("a.earmark", "damaged"),
        ("Nobody", "neither a file"),
        ("9-3", "earlier"),
        ("50-60", "after the end"),
    ]:
        earmark("extract", JOHN, "--voice", voice, "-o", "out.wav", fails_with=cause)


def test_a_clipped_clip_only_warns():
    soundfile.write("loud.wav", np.clip(20 * read(JOHN), -1, 1), 22_050)
    assert b"clipped" in earmark("enroll", "loud.wav", "-o", "a.earmark").stderr


def test_the_library_is_managed():
    earmark("enroll", JOHN, LJSPEECH, "-o", "both.earmark")
    earmark("voices", "import", "both.earmark")
    earmark("voices", "default", "both")
    earmark("voices", "rename", "both", "Two\x1b[2J")
    assert earmark("voices").stdout == b"Two [2J\t(default)\n"
    earmark("voices", "export", "Two\x1b[2J", "-o", "both.earmark", fails_with="--force")
    earmark("voices", "delete", "Two\x1b[2J", fails_with="--yes", stdin=subprocess.DEVNULL)
    earmark("voices", "delete", "Two\x1b[2J", "--yes")
    assert not earmark("voices").stdout


def test_no_input_is_overwritten_and_other_files_need_force():
    for name in ("in.wav", "clip.wav", "old.wav"):
        soundfile.write(name, voices()[0], 48_000)
    os.link("in.wav", "linked.wav")
    before = Path("in.wav").read_bytes()
    for output in ("in.wav", "./clip.wav", "linked.wav", "."):
        earmark("extract", "in.wav", "--voice", "clip.wav", "-o", output, "--force", fails_with="is an input")
    earmark("extract", "in.wav", "--voice", "clip.wav", "-o", "old.wav", fails_with="--force")
    earmark("extract", "in.wav", "--voice", "clip.wav", "-o", "out.mp3", fails_with="ffmpeg")
    assert all(path.read_bytes() == before for path in Path().iterdir())
    earmark("extract", "in.wav", "--voice", "clip.wav", "-o", "old.wav", "--force")
    assert Path("old.wav").read_bytes() != before


def test_overload_is_held_at_full_scale():
    soundfile.write("hot.wav", 12 * mixture(), 48_000, "FLOAT")
    assert b"full scale" in earmark("extract", "hot.wav", "--voice", JOHN, "--reduction", "0", "-o", "out.flac").stderr
    assert np.allclose(read("out.flac"), np.clip(12 * mixture(), -1, 1), atol=1e-6)


def test_an_interrupted_run_leaves_no_file():
    soundfile.write("in.wav", mixture(), 48_000)
    stream = Path("in.wav").read_bytes()
    Path("in.wav").unlink()
    process = subprocess.Popen([COMMAND, "extract", "-", "--voice", JOHN, "-o", "out.wav"], stdin=subprocess.PIPE)
    process.stdin.write(stream[:-1_000])
    process.stdin.flush()
    while not any(Path().iterdir()):
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    time.sleep(0.5)
    process.stdin.close()
    assert process.wait() != 0 and not any(Path().iterdir())


def test_one_bad_file_does_not_stop_the_rest():
    soundfile.write("take.wav", mixture(), 48_000)
    soundfile.write("Take.flac", mixture(seconds=2), 48_000)
    Path("bad.wav").write_text("no")
    done = earmark("extract", "bad.wav", "take.wav", "Take.flac", "--voice", JOHN, "-o", "out", fails_with="1 of 3")
    assert b"bad.wav" in done.stderr
    assert {path.name: len(read(path)) for path in Path("out").iterdir()} == {"take.wav": 240_000, "Take 2.wav": 96_000}


@pytest.mark.parametrize("container", ["wav", "flac"])
def test_split_tracks_sum_to_the_input_and_labels_follow_the_turns(container):
    host, guest = (
        np.pad(voice, padding) for voice, padding in zip(voices(), [(0, 288_000), (288_000, 0)], strict=True)
    )
    soundfile.write("talk.wav", host + guest, 48_000)
    earmark("enroll", JOHN, "-o", "host.earmark")
    earmark("enroll", LJSPEECH, "-o", "guest.earmark", "--name", "../Guest\t1")
    earmark(
        "split", "talk.wav", "--voice", "host.earmark", "--voice", "guest.earmark", "-o", "out", "--format", container
    )
    tracks = {path.stem: read(path) for path in Path("out").glob(f"*.{container}")}
    assert np.array_equal(sum(tracks.values()), read("talk.wav"))
    assert si_sdr(tracks["host"], host) > 30 and si_sdr(tracks["_._Guest_1"], guest) > 20
    labels = [line.split("\t") for line in Path("out/labels.txt").read_text().splitlines()]
    for name, (start, end) in (("host", (0, 5)), ("../Guest 1", (6, 11))):
        own = np.array([label[:2] for label in labels if label[2] == name], float)
        assert np.diff(own.clip(start, end)).sum() > max(3.5, 0.6 * np.diff(own).sum())


@pytest.mark.parametrize(("rate", "frames"), [(8_000, 1), (16_000, 512), (11_025, 30_001), (44_100, 100_000)])
def test_split_shares_out_speech_that_several_voices_claim(rate, frames):
    audio = np.outer(voices(rate)[0][rate : rate + frames], [1, -0.5]).astype(np.float32)
    soundfile.write("talk.wav", audio, rate, "FLOAT")
    earmark("split", "talk.wav", "--voice", JOHN, "-o", "once")
    earmark("split", "talk.wav", *["--voice", JOHN] * 3, "-o", "thrice")
    assert np.array_equal(read("once/john-enroll.wav"), extracted(audio, rate))
    tracks = [read(path) for path in Path("thrice").glob("john*.wav")]
    assert len(tracks) == 3 and all(track.shape == audio.shape for track in tracks)
    assert np.linalg.norm(sum(tracks)) <= 1.01 * np.linalg.norm(audio)
    if frames > rate:
        assert np.linalg.norm(read("thrice/rest.wav")) < 0.1 * np.linalg.norm(audio)


def test_progress_shows_only_on_a_terminal():
    soundfile.write("in.wav", np.tile(mixture(), 20), 48_000)
    assert not earmark("extract", "in.wav", "--voice", JOHN, "-o", "quiet.wav").stderr
    screen, terminal = pty.openpty()
    command = [COMMAND, "extract", "in.wav", "--voice", JOHN, "-o", "shown.wav"]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        shown = b""
        # An unread terminal fills up and stalls the command. Linux reports its end as an error.
        with suppress(OSError):
            while more := os.read(screen, 4_096):
                shown += more
    os.close(screen)
    assert b"%" in shown


def test_help_has_examples_and_there_are_completions():
    for command in ([], ["extract"], ["split"], ["enroll"], ["voices"], ["pipewire"]):
        assert b"Example" in earmark(*command, "--help").stdout
    assert b"--voice" in earmark("completions", "bash").stdout
